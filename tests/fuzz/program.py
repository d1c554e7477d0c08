"""A program, and all that is done with it, as plain data that prints as Python."""

from dataclasses import dataclass

import numpy as np
from tvm import te

from tests.fuzz.stages import WEIGHTS_SHAPE, Pad, Window, sources_of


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
    is_wild: bool = False
    """Whether floats include NaN, infinity, -0.0 and values that make sums round."""
    route: str = "optimize"
    before: tuple = ()
    after: tuple = ()
    """Stock steps around the padsched call, each a name and a seed."""
    aliasing: str = "promised"
    """Or "unpromised" to drop `tirx.noalias`, or "real" to return into the input's memory too."""
    cpu: str = "x86-64"
    llvm_level: int = 2
    threads: int = 1
    seed: int = 0

    @property
    def outputs(self):
        """The tensors that are returned, which include those that nothing reads."""
        read = {source for stage in self.stages for source in sources_of(stage)}
        made = range(1, len(self.stages) + 1)
        return [n for n in made if n not in read or n in self.also_returned]

    @property
    def extras(self):
        """The names of the arguments that come between the input and the outputs."""
        pads = [stage for stage in self.stages if isinstance(stage, Pad)]
        is_used = {
            "w": any(isinstance(stage, Window) and stage.is_weighted for stage in self.stages),
            "width": any("width" in pair for pad in pads for pair in pad.widths),
            "fill": any(pad.fill == "fill" for pad in pads),
        }
        return [name for name in is_used if is_used[name]]

    def function(self):
        sizes = [te.var(f"n{a}") if a in self.symbolic else n for a, n in enumerate(self.shape)]
        tensors = [te.placeholder(sizes, self.dtype, "x")]
        extras = {
            "w": te.placeholder(WEIGHTS_SHAPE, self.dtype, "w"),
            "width": te.var("width"),
            "fill": te.var("fill", self.dtype),
        }
        for stage in self.stages:
            tensors.append(stage.tensor(tensors, extras, f"t{len(tensors)}"))
        arguments = [tensors[0], *map(extras.get, self.extras), *(tensors[n] for n in self.outputs)]
        function = te.create_prim_func(arguments)
        return function if self.aliasing == "promised" else function.without_attr("tirx.noalias")

    def arrays(self, shape):
        """The value of each tensor, and of each extra argument. Raises `UnfitError`."""
        rng = np.random.default_rng([self.seed, *shape])
        reach = 128 if np.dtype(self.dtype).itemsize == 1 else 9
        x = rng.integers(-reach if self.dtype != "uint32" else 0, reach, shape).astype(self.dtype)
        if self.is_wild:
            wild = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0, 2.0**11, 2.0**-12], shape)
            x = np.where(rng.random(shape) < 0.15, wild, x).astype(self.dtype)
        extras = {
            "w": rng.integers(-2, 3, WEIGHTS_SHAPE).astype(self.dtype),
            "width": int(rng.integers(0, 5)),
            "fill": float("nan") if self.is_wild else np.dtype(self.dtype).type(3).item(),
        }
        arrays = [x]
        with np.errstate(all="ignore"):
            for stage in self.stages:
                arrays.append(stage.array(arrays, extras))
        return arrays, extras
