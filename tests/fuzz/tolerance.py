"""How far a result may be from its oracle's. Only `exp`, what reads it, and an average have leeway.

The bound is on the absolute error of each element. It is zero for NaN and infinities.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tests.fuzz.cases import require
from tests.fuzz.stages import Compute, Gradient, Pad, Patch, Stage, Window, sources_of


def _magnitude(array: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(array), np.abs(array), 0).astype("float64")


def of_exp(result: np.ndarray) -> np.ndarray:
    """WGSL allows 3 + 2 |x| units in the last place, the most of any target. numpy has up to 3."""
    limits, size = np.finfo(result.dtype), _magnitude(result)
    units = 6 + 2 * np.abs(np.log(np.maximum(size, float(limits.tiny))))
    # A device may flush a subnormal number to zero.
    return np.where(np.isfinite(result), units * float(limits.eps) * size + float(limits.tiny), 0)


def _of_window(
    stage: Window, x: np.ndarray, error: np.ndarray, extras: dict[str, Any], dtype: np.dtype
) -> np.ndarray:
    wide = replace(stage, source=0, dtype="")
    if stage.reducer != "sum":
        return replace(wide, reducer="max").array([error], extras)
    weights = {"w": _magnitude(extras["w"])}
    total, limits = wide.array([_magnitude(x) + error], weights), np.finfo(dtype)
    taps = stage.tap_count(x.shape)
    require(total.max() < float(limits.max) / 2 and taps * float(limits.eps) < 0.05)
    # Both sums round at each term, by half a unit of the largest total that they can reach.
    return wide.array([error], weights) + 2 * taps * float(limits.eps) * total


def of_stage(
    stage: Stage, arrays: list[np.ndarray], errors: list[np.ndarray | None], extras: dict[str, Any]
) -> np.ndarray | None:
    """`arrays` ends with the stage's result. Raises `UnfitError` where no bound is known."""
    result = arrays[-1]
    if all(errors[source] is None for source in sources_of(stage)):
        return of_exp(result) if isinstance(stage, Compute) and stage.formula[0] == "exp" else None
    # A formula may compare, and a gradient's order is its own.
    require(not isinstance(stage, Compute | Gradient))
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
