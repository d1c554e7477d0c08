"""A chain of layers for a framework, and all that is done with it, as plain data."""

from dataclasses import dataclass

import numpy as np

from tests.fuzz import tolerance
from tests.fuzz.cases import UnfitError, require
from tests.fuzz.layers import Pointwise, Shape, is_exact
from tests.fuzz.verdicts import Expected


@dataclass(frozen=True)
class Model:
    """The fields that a `Program` has too mean the same."""

    shape: tuple
    dtype: str
    stages: tuple
    """Layers. Only the last may round."""
    route: str
    symbolic: tuple = ()
    other_shapes: tuple = ()
    is_wild: bool = False
    has_gradient: bool = False
    """Whether the gradient of the input is an output too."""
    is_misaligned: bool = False
    cpu: str = "x86-64"
    llvm_level: int = 3
    threads: int = 1
    seed: int = 0

    def shapes(self, shape: Shape) -> list[Shape]:
        """Of the input, and of each layer's result. Raises `UnfitError`."""
        shapes = [shape]
        for layer in self.stages:
            shapes.append(layer.shape(shapes[-1]))
        # torch takes a dynamic size to be at least 2.
        require(min(size for each in shapes for size in each[2:]) > bool(self.symbolic))
        return shapes

    def is_defined(self, shape: Shape) -> bool:
        try:
            return bool(self.shapes(shape))
        except UnfitError:
            return False

    def inputs(self) -> list[np.ndarray]:
        """One for each size at which the model is defined."""
        inputs = []
        for shape in filter(self.is_defined, dict.fromkeys((self.shape, *self.other_shapes))):
            rng = np.random.default_rng([self.seed, *shape])
            x = rng.integers(-9, 9, shape).astype(self.dtype)
            if self.is_wild:
                wild = rng.choice([np.nan, np.inf, -np.inf], shape).astype(self.dtype)
                x = np.where(rng.random(shape) < 0.03, wild, x)
            inputs.append(x)
        return inputs

    def expected(self, values: np.ndarray) -> Expected:
        """No framework promises the sign of a zero that it computes."""
        bound = None
        if self.stages[-1] == Pointwise("exp"):
            bound = tolerance.of_exp(values)
        elif not is_exact(self.stages[-1]):
            bound = tolerance.of_average(values)
        return Expected(values, bound, has_signed_zeros=False)
