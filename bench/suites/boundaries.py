"""Models with real boundaries through `torch.compile`, against the same models with zeros."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from bench.spec import Contender, Goal, Suite, Task, each_alone
from bench.suites.third_party import ThirdParty

_SHAPES = {
    "weather": (1, 32, 360, 720),
    "tiling decoder": (1, 128, 192, 192),
    "CycleGAN": (1, 3, 256, 256),
    "causal video block": (1, 128, 9, 128, 128),
    "MelGAN": (1, 80, 128),
}
FLOORS = ("torch with zeros", "Inductor with zeros")
RIVALS = ("torch", "Inductor")
# For each, its metric, the groups that have it, and the limits on its mean and its worst.
QUANTITIES = {
    "Time": (None, ("inference", "training"), 1.08, 1.2),
    "Peak memory": ("peak_mb", ("inference", "training"), 1.1, 1.2),
    "Bytes kept": ("kept_mb", ("training",), 1.05, 1.15),
}


@dataclass(frozen=True)
class Bounded(ThirdParty):
    has_zeros: bool = False
    device: str = "cpu"

    def converted(self, each: Any) -> Any:
        return super().converted(each).to(self.device)

    def _created(self) -> Any:
        from bench import boundary_models

        return boundary_models.create(self.network, self.has_zeros)

    def tasks(self) -> dict[str, Task]:
        return {"main": self._task(), "zeros": replace(self, has_zeros=True)._task()}


def _contender(name: str) -> Contender:
    task = "zeros" if name in FLOORS else "main"
    builder, options = "bench.contenders.boundary_ops:build", (name.split()[0], task == "zeros")
    return Contender(name, name, builder, options, task, timeout=900)


def suite(device: str = "cpu") -> Suite:
    forms = product(_SHAPES.items(), (False, True), ("float32", "bfloat16"), (False, True))
    problems = [
        Bounded(name, shape, False, trains, dtype, is_last, device=device)
        for (name, shape), trains, dtype, is_last in forms
        if len(shape) > 3 or not is_last
    ]
    return Suite(
        name="boundaries",
        problems=problems,
        contenders=list(map(_contender, (*FLOORS, *RIVALS, "padsched"))),
        yardstick_name="floor",
        yardsticks=FLOORS,
        columns=each_alone(*RIVALS, "padsched"),
        unit="ms",
        threads=(2,),
        goals=[
            Goal("Never behind a stored pad", "padsched", ("Inductor",), worst=1.05),
            *(
                Goal(f"{title}, {group}", "padsched", FLOORS, mean, worst, None, (group,), metric)
                for title, (metric, groups, mean, worst) in QUANTITIES.items()
                for group in groups
            ),
        ],
        quick=lambda problem: problem == problems[0],
    )
