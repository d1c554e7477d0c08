"""Chains of small filters on large images, against Halide with the stages fused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.spec import Contender, Goal, Suite, Task, each_alone, tvm_contender

WEIGHTS = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
REACH = len(WEIGHTS) // 2


@dataclass(frozen=True)
class Chain:
    """`recipe` on an image of channels, rows and columns. Each blur reflects at the edges."""

    recipe: str
    shape: tuple[int, int, int]
    symbolic: bool
    mode: str = "reflect"

    @property
    def case(self) -> str:
        return f"{self.recipe} {'x'.join(map(str, self.shape))}"

    def apply(self, x: Any, blur: Callable[[Any], Any], each: Callable[..., Any]) -> Any:
        """In any library's terms. `each(function, *images)` works element by element."""
        if self.recipe == "separable blur":
            return blur(x)
        if self.recipe == "unsharp mask":
            return each(lambda sharp, soft: sharp + (sharp - soft) * 1.5, x, blur(x))
        squares = blur(each(lambda value: value * value, x))
        return each(lambda square, mean: square - mean * mean, squares, blur(x))

    def tasks(self) -> dict[str, Task]:
        def blur(image: np.ndarray) -> np.ndarray:
            _, rows, columns = image.shape
            wide = np.pad(image, [(0, 0), (REACH, REACH), (REACH, REACH)], "reflect")
            across = sum(wide[:, :, k : k + columns] * w for k, w in enumerate(WEIGHTS))
            return np.asarray(sum(across[:, k : k + rows] * w for k, w in enumerate(WEIGHTS)))

        x = np.random.default_rng(0).random(self.shape, np.float32)
        return {"main": Task([x], self.apply(x, blur, lambda f, *images: f(*images)), 1e-5)}


SUITE = Suite(
    name="chains",
    problems=[
        Chain(recipe, shape, symbolic)
        for recipe in ("separable blur", "unsharp mask", "local variance")
        for shape in ((1, 1080, 1920), (3, 1080, 1920), (1, 2000, 3000))
        for symbolic in (False, True)
    ],
    contenders=[
        tvm_contender("padsched", "tvm_chains:optimized"),
        tvm_contender("stock TVM", "tvm_chains:unscheduled"),
        Contender("Halide", "halide", "bench.contenders.halide_chains:chain"),
    ],
    yardstick_name="Halide",
    yardsticks=("Halide",),
    columns=each_alone("stock TVM", "padsched"),
    goals=[Goal("padsched is ahead of Halide", "padsched", ("Halide",), 0.8, 1.05)],
    quick=lambda problem: problem.case == "unsharp mask 1x1080x1920",
)
