"""Other libraries' models through `torch.compile(model, backend="padsched")`."""

from dataclasses import dataclass

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, each_alone

_IMAGE = (1, 3, 512, 512)
_FILTERS = ["Gaussian blur", "box blur", "unsharp mask", "Sobel", "Laplacian", "pyramid"]
_NETWORKS = {
    "EnCodec encoder": (1, 1, 24000),
    "Mimi encoder": (1, 1, 24000),
    "Swin2SR": (1, 3, 61, 45),
    "HunyuanVideo block": (1, 64, 5, 32, 32),
    "log-mel": (1, 1, 160000),
    "ResNet-50": (1, 3, 224, 224),
}


@dataclass(frozen=True)
class ThirdParty:
    network: str
    shape: tuple[int, ...]
    symbolic: bool
    mode: str = "its own pads"

    @property
    def case(self) -> str:
        return f"{self.network} {'x'.join(map(str, self.shape))}"

    def module(self):
        from bench import third_party

        return third_party.create(self.network)

    def tasks(self) -> dict[str, Task]:
        import torch

        torch.set_num_threads(1)  # Idle threads would spin while the workers are timed.
        x = np.random.default_rng(0).random(self.shape, np.float32)
        expected = self.module()(torch.from_numpy(x)).contiguous().numpy()
        return {"main": Task([x], expected, 1e-3 * max(float(abs(expected).max()), 1))}


def _suite(name: str, shapes: dict[str, tuple[int, ...]], *goals: Goal) -> Suite:
    builders = {
        "torch": "eager_torch",
        "torch.compile": "default_backend",
        "onnxruntime": "onnx_session",
        "padsched": "padsched_backend",
    }
    first = next(iter(shapes))
    return Suite(
        name=name,
        problems=[ThirdParty(*case, each) for case in shapes.items() for each in (False, True)],
        contenders=[
            Contender(n, n, f"bench.contenders.framework_models:{b}") for n, b in builders.items()
        ],
        yardstick_name="torch",
        yardsticks=("torch",),
        columns=each_alone(*builders),
        unit="ms",
        goals=[
            Goal("At most 10% slower than eager", "padsched", ("torch",), worst=1.1),
            *goals,
        ],
        quick=lambda problem: problem.network == first and not problem.symbolic,
    )


NETWORKS = _suite("third_party", _NETWORKS)
KORNIA = _suite(
    "kornia",
    {**dict.fromkeys(_FILTERS, _IMAGE), "SSIM": (1, 6, 512, 512)},
    Goal("3x the speed of the default back end", "padsched", ("torch.compile",), 1 / 3),
)
