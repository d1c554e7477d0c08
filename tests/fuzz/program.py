"""A program, and all that is done with it, as plain data that prints as Python."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
import padsched
from tvm import te, tirx

from tests.fuzz import formulas, tolerance
from tests.fuzz.cases import require
from tests.fuzz.stages import WEIGHTS_SHAPE, Compute, Pad, Roll, Stage, Window, sources_of
from tests.fuzz.time_steps import copied, under_time_loop

GPUS = ("cuda", "opencl", "webgpu")


@dataclass(frozen=True)
class Values:
    """Each tensor of a program at one size, the bound on its error, and the extra arguments."""

    arrays: list[np.ndarray]
    errors: list[np.ndarray | None]
    extras: dict[str, Any]
    is_on_gpu: bool = False

    def after(self, stage: Stage) -> "Values":
        """With one more tensor. Raises `UnfitError`."""
        with np.errstate(all="ignore"):
            arrays = [*self.arrays, stage.array(self.arrays, self.extras)]
            error = tolerance.of_stage(stage, arrays, self.errors, self.extras, self.is_on_gpu)
        return replace(self, arrays=arrays, errors=[*self.errors, error])


def tensors_read_by(stage: Stage) -> list[str]:
    """Which of the weights `w` and the table `t` it reads."""
    if isinstance(stage, Compute):
        return ["t"] * any(leaf[0] == "table" for leaf in formulas.leaves(stage.formula))
    if isinstance(stage, Roll):
        return ["t"]
    return ["w"] * (isinstance(stage, Window) and stage.is_weighted)


@dataclass(frozen=True)
class Program:
    shape: tuple
    dtype: str
    stages: tuple
    """Stage n makes tensor n + 1, and tensor 0 is the input."""
    symbolic: tuple = ()
    """The axes of the input whose size is a variable."""
    other_shapes: tuple = ()
    also_returned: tuple = ()
    time_steps: int = 0
    """If any, the stages run that often, and the last one's tensor is the next step's input."""
    is_wild: bool = False
    """Whether floats include NaN, infinity, -0.0 and values that make sums round."""
    table_shape: tuple = (8, 8)
    route: str = "optimize"
    before: tuple = ()
    after: tuple = ()
    """Stock steps around the padsched call, each a name and a seed."""
    aliasing: str = "promised"
    """Or "unpromised" to drop `tirx.noalias`, or "real" to return into the input's memory too."""
    is_misaligned: bool = False
    """Whether some calls get pointers that are aligned only to their element."""
    cpu: str = "x86-64"
    llvm_level: int = 3
    threads: int = 1
    seed: int = 0

    @property
    def outputs(self) -> list[int]:
        """The tensors that are returned, which include those that nothing reads."""
        read = {source for stage in self.stages for source in sources_of(stage)}
        made = range(1, len(self.stages) + 1)
        return [n for n in made if n not in read or n in self.also_returned]

    @property
    def extras(self) -> list[str]:
        """The names of the arguments that come between the input and the outputs."""
        pads = [stage for stage in self.stages if isinstance(stage, Pad)]
        is_used = {
            **{name: any(name in tensors_read_by(each) for each in self.stages) for name in "wt"},
            "width": any("width" in pair for pad in pads for pair in pad.widths),
            "fill": any(pad.fill == "fill" for pad in pads),
        }
        return [name for name in is_used if is_used[name]]

    def function(self, ops: ModuleType = padsched.ops) -> tirx.PrimFunc:
        sizes = [te.var(f"n{a}") if a in self.symbolic else n for a, n in enumerate(self.shape)]
        x = te.placeholder(sizes, self.dtype, "x")
        tensors = [copied(x, "state") if self.time_steps else x]
        extras = {
            "w": te.placeholder(WEIGHTS_SHAPE, self.dtype, "w"),
            "t": te.placeholder(self.table_shape, self.dtype, "t"),
            "ops": ops,
            "width": te.var("width"),
            "fill": te.var("fill", self.dtype),
        }
        for stage in self.stages:
            tensors.append(stage.tensor(tensors, extras, f"t{len(tensors)}"))
        arguments = [x, *map(extras.get, self.extras), *(tensors[n] for n in self.outputs)]
        if self.time_steps:
            function = under_time_loop(arguments, self.time_steps)
        else:
            function = te.create_prim_func(arguments)
        return function if self.aliasing == "promised" else function.without_attr("tirx.noalias")

    def values(self, shape: tuple[int, ...]) -> Values:
        """Raises `UnfitError`."""
        rng = np.random.default_rng([self.seed, *shape])
        reach = 128 if np.dtype(self.dtype).itemsize == 1 else 9
        x = rng.integers(-reach, reach, shape).astype(self.dtype)
        if self.is_wild:
            rounding = [] if self.dtype == "bfloat16" else [2.0**11, 2.0**-12]
            wild = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0, *rounding], shape)
            x = np.where(rng.random(shape) < 0.15, wild.astype(self.dtype), x)
        extras = {
            "w": rng.integers(-2, 3, WEIGHTS_SHAPE).astype(self.dtype),
            "width": int(rng.integers(0, 5)),
            "fill": float("nan") if self.is_wild else np.dtype(self.dtype).type(3).item(),
            # None is negative, since a stage may cast a float to an unsigned type.
            "t": rng.integers(0, max(reach, 16), self.table_shape).astype(self.dtype),
        }
        state = x
        for _ in range(max(self.time_steps, 1)):
            values = Values([state], [None], extras, self.route in GPUS)
            for stage in self.stages:
                values = values.after(stage)
            state = values.arrays[-1]
            require(not self.time_steps or (state.shape, state.dtype) == (x.shape, x.dtype))
        return replace(values, arrays=[x, *values.arrays[1:]])
