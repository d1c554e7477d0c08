"""Other people's programs through `torch.compile(model, backend="padsched")`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, at_most, each_alone

_IMAGE = (1, 3, 512, 512)
_FILTERS = {
    **dict.fromkeys(["Gaussian blur", "box blur", "unsharp mask", "Sobel", "Laplacian"], _IMAGE),
    **dict.fromkeys(["pyramid", "bilateral", "dilation", "max pool", "symmetric box"], _IMAGE),
    "SSIM": (1, 6, 512, 512),
    "globe smoothing": (1, 4, 360, 720),
    **dict.fromkeys(["periodic heat", "insulated heat", "Gray-Scott"], (1, 2, 512, 512)),
    "BigVGAN activation": (1, 64, 4000),
}
_NETWORKS = {
    "EnCodec encoder": (1, 1, 24000),
    "Mimi encoder": (1, 1, 24000),
    "Swin2SR": (1, 3, 61, 45),
    "HunyuanVideo block": (1, 64, 5, 32, 32),
    "LTX-Video block": (1, 64, 5, 32, 32),
    "CycleGAN": (1, 3, 128, 128),
    "MelGAN": (1, 80, 32),
    "log-mel": (1, 1, 160000),
    "ResNet-50": (1, 3, 224, 224),
}


@dataclass(frozen=True)
class ThirdParty:
    network: str
    shape: tuple[int, ...]
    symbolic: bool = False
    trains: bool = False
    dtype: str = "float32"
    channels_last: bool = False

    @property
    def case(self) -> str:
        return f"{self.network} {'x'.join(map(str, self.shape))}"

    @property
    def group(self) -> str:
        return "training" if self.trains else "inference"

    @property
    def mode(self) -> str:
        others = [self.dtype] * (self.dtype != "float32") + ["channels last"] * self.channels_last
        return ", ".join([self.group, *others])

    def converted(self, each: Any) -> Any:
        """A tensor or a module, in the problem's type and layout."""
        import torch

        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        each = each.to(getattr(torch, self.dtype))
        return each.to(memory_format=layouts[len(self.shape)]) if self.channels_last else each

    def _created(self) -> Any:
        from bench import third_party

        return third_party.create(self.network)

    def module(self) -> Any:
        return self.converted(self._created()).requires_grad_(self.trains)

    def step(self, module: Any) -> Callable[[Any], Any]:
        """In training it finds every gradient, and returns the input's."""
        import torch

        def train(x: Any) -> Any:
            y = module(x.requires_grad_())
            sources = [x, *module.parameters()]
            return torch.autograd.grad(y, sources, y.detach(), allow_unused=True)[0]

        return train if self.trains else torch.no_grad()(module)

    def tasks(self) -> dict[str, Task]:
        return {"main": self._task()}

    def _task(self) -> Task:
        import torch

        torch.set_num_threads(1)  # Idle threads would spin while the workers are timed.
        x = np.random.default_rng(0).random(self.shape, np.float32)
        first = replace(self, channels_last=False)
        result = first.step(first.module())(first.converted(torch.from_numpy(x)))
        expected = result.float().cpu().contiguous().numpy()
        # A gradient jumps wherever rounding flips a ReLU.
        share = (1e-3, 2e-2)[self.trains] if self.dtype == "float32" else (8e-2, 0.5)[self.trains]
        return Task([x], expected, share * max(float(abs(expected).max()), 1))


def _suite(name: str, problems: list[ThirdParty], *goals: Goal) -> Suite:
    builders = {
        "torch": "eager_torch",
        "Inductor": "default_backend",
        "onnxruntime": "onnx_session",
        "padsched": "padsched_backend",
    }
    return Suite(
        name=name,
        problems=problems,
        contenders=[
            Contender(n, n, f"bench.contenders.framework_models:{b}") for n, b in builders.items()
        ],
        yardstick_name="Inductor",
        yardsticks=("Inductor",),
        columns=each_alone(*builders),
        unit="ms",
        goals=[Goal("Never behind Inductor", "padsched", ("Inductor",), worst=1.05), *goals],
        quick=lambda problem: problem == problems[0],
    )


def _forms(shapes: dict[str, tuple[int, ...]]) -> list[ThirdParty]:
    plain = [ThirdParty(*case) for case in shapes.items()]
    changes = {}, {"symbolic": True}, {"trains": True}
    return [replace(problem, **change) for problem in plain for change in changes]


# Inductor does not compile that one in minutes.
_TOO_SLOW = ThirdParty("Swin2SR", _NETWORKS["Swin2SR"], symbolic=True)
NETWORKS = _suite("third_party", [each for each in _forms(_NETWORKS) if each != _TOO_SLOW])
FILTERS = _suite(
    "filters",
    [
        *_forms(_FILTERS),
        *(
            ThirdParty(name, _IMAGE, **change)
            for name in ("Gaussian blur", "Sobel", "max pool", "insulated heat")
            for change in ({"dtype": "bfloat16"}, {"channels_last": True})
        ),
    ],
    Goal("0.4x Inductor's time", "padsched", ("Inductor",), 0.4),
)
FIRST_CALLS = Suite(
    name="first_calls",
    problems=[
        ThirdParty(name, (_FILTERS | _NETWORKS)[name], symbolic)
        for name, symbolic in (("Gaussian blur", False), ("Sobel", True), ("CycleGAN", False))
    ],
    contenders=[Contender("padsched", "torch", "bench.contenders.first_calls:both", timeout=600)],
    yardstick_name="padsched",
    yardsticks=("padsched",),
    columns=each_alone("padsched"),
    unit="ms",
    threads=(1,),
    goals=[
        at_most("Empty cache: seconds beyond Inductor's, for each region", "cold_excess_s", 2),
        at_most("Second process: seconds beyond Inductor's", "warm_excess_s", 1),
    ],
    quick=lambda problem: False,
)
