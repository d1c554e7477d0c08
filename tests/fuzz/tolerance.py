"""How far a result may be from its oracle's. Most must be exact.

Elementary functions, resizes, a sum that a GPU reorders, what reads them, and averages have leeway.
The bound is on the absolute error of each element. It is zero for NaN and infinities.
"""

from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from tests.fuzz.cases import require
from tests.fuzz.formulas import FUNCTIONS
from tests.fuzz.stages import (
    Compute,
    Gradient,
    OddPad,
    Pad,
    Patch,
    Resize,
    Stage,
    Window,
    sources_of,
)


def _magnitude(array: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(array), np.abs(array), 0).astype("float64")


def of_exp(result: np.ndarray) -> np.ndarray:
    """WGSL allows 3 + 2 |x| units in the last place, the most of any target. numpy has up to 3."""
    limits, size = np.finfo(result.dtype), _magnitude(result)
    units = 6 + 2 * np.abs(np.log(np.maximum(size, float(limits.tiny))))
    # A device may flush a subnormal number to zero.
    return np.where(np.isfinite(result), units * float(limits.eps) * size + float(limits.tiny), 0)


def _of_function(name: str, result: np.ndarray) -> np.ndarray:
    """Stock TVM's formulas, and a GPU's, bound the absolute error near a zero."""
    least = 0 if name == "exp" else 8 * float(np.finfo(result.dtype).eps)
    return np.where(np.isfinite(result), of_exp(result) + least, 0)


def _of_resize(x: np.ndarray, result: np.ndarray) -> np.ndarray:
    """A coordinate is off by a few units of its axis's size, along a slope between two elements."""
    units = 8 * (sum(x.shape) + 4)
    return np.full(result.shape, units * float(np.finfo(x.dtype).eps) * _magnitude(x).max())


def _of_window(
    stage: Window, x: np.ndarray, error: np.ndarray, extras: dict[str, Any], dtype: np.dtype
) -> np.ndarray:
    wide = replace(stage, source=0, dtype="")
    if stage.reducer != "sum":
        return replace(wide, reducer="max").array([error], extras)
    weights = {"w": _magnitude(extras["w"])}
    total, limits = wide.array([_magnitude(x) + error], weights), ml_dtypes.finfo(dtype)
    taps = stage.tap_count(x.shape)
    require(total.max() < float(limits.max) / 2 and taps * float(limits.eps) < 0.05)
    # Both sums round at each term, by half a unit of the largest total that they can reach.
    return wide.array([error], weights) + 2 * taps * float(limits.eps) * total


def _depends_on_order(stage: Stage, arrays: list[np.ndarray]) -> bool:
    """Whether it is a sum over whole axes that may round. Its weights are at most 2."""
    dtype = arrays[-1].dtype
    if not (isinstance(stage, Window) and stage.reducer == "sum" and "float" in dtype.name):
        return False
    size = _magnitude(arrays[stage.source])
    largest = replace(stage, source=0, dtype="", is_weighted=False).array([size], {}).max() * 2
    is_exact = (size == np.round(size)).all() and largest * float(ml_dtypes.finfo(dtype).eps) < 1
    return stage.is_over_whole_axes(size.shape) and not is_exact


def of_stage(
    stage: Stage,
    arrays: list[np.ndarray],
    errors: list[np.ndarray | None],
    extras: dict[str, Any],
    is_on_gpu: bool,
) -> np.ndarray | None:
    """`arrays` ends with the stage's result. Raises `UnfitError` where no bound is known."""
    result = arrays[-1]
    if is_on_gpu and _depends_on_order(stage, arrays) and errors[stage.source] is None:
        errors = [np.zeros(x.shape) if n == stage.source else None for n, x in enumerate(arrays)]
    if all(errors[source] is None for source in sources_of(stage)):
        if isinstance(stage, Compute) and stage.formula[0] in FUNCTIONS:
            return _of_function(stage.formula[0], result)
        return _of_resize(arrays[stage.source], result) if isinstance(stage, Resize) else None
    # A formula may compare, and a gradient's order is its own.
    require(not isinstance(stage, Compute | Gradient | OddPad | Resize))
    if isinstance(stage, Window):
        bound = _of_window(stage, arrays[stage.source], errors[stage.source], extras, result.dtype)
    elif isinstance(stage, Pad):
        bound = replace(stage, fill=0).array(errors, extras)
    elif isinstance(stage, Patch):
        bound = replace(stage, bands=[(*band[:2], 0) for band in stage.bands]).array(errors, extras)
    else:
        bound = stage.array(errors, extras)
    return np.where(np.isfinite(result), bound, 0)


def of_average(result: np.ndarray) -> np.ndarray:
    """The sum of whole numbers is exact. It may be divided, or multiplied by a reciprocal."""
    return 2 * float(np.finfo(result.dtype).eps) * _magnitude(result)
