"""Reads the widths and the constants of the padding operators."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import tirx

# A Python integer, or an integer expression of TVM's.
Size = Any

# Both sides and a mirror's period must fit in 64 bits together.
_WIDEST = 2**59


def is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _parse_width(width: Any) -> Size:
    if isinstance(width, np.ndarray) and width.ndim == 0:
        width = width.item()
    if isinstance(width, numbers.Integral | tirx.IntImm) and not isinstance(width, bool):
        if abs(int(width)) > _WIDEST:
            raise ValueError(f"the pad width {width} is too large: the limit is {_WIDEST}")
        return int(width)
    if isinstance(width, tvm.ir.Expr) and getattr(width.ty, "dtype", None) in ("int32", "int64"):
        return width
    raise TypeError(f"a pad width must be an integer or an int32 or int64 expression: {width!r}")


def _parse_pair(widths: Any) -> tuple[Size, Size]:
    sides = list(widths) if is_sequence(widths) else [widths]
    if len(sides) not in (1, 2):
        raise ValueError(f"expected one width or (before, after), got {len(sides)}: {widths!r}")
    return _parse_width(sides[0]), _parse_width(sides[-1])


def _parse_widths_by_axis(pad_width: Mapping[Any, Any], rank: int) -> list[tuple[Size, Size]]:
    keys: dict[int, Any] = {}
    for key in pad_width:
        if not isinstance(key, numbers.Integral) or isinstance(key, bool):
            raise TypeError(f"a key of pad_width must be the number of an axis: {key!r}")
        if not -rank <= int(key) < rank:
            raise ValueError(f"pad_width names axis {key}, but the input has rank {rank}")
        axis = int(key) % rank
        if axis in keys:
            raise ValueError(f"pad_width names axis {axis} twice, as {keys[axis]} and as {key}")
        keys[axis] = key
    return [_parse_pair(pad_width[keys[axis]]) if axis in keys else (0, 0) for axis in range(rank)]


def _refuse_torch_widths(flat: Sequence[Any], rank: int) -> None:
    if len(flat) > 2 and len(flat) % 2 == 0 and len(flat) <= 2 * rank:
        widths = [_parse_width(width) for width in flat]
        pairs = zip(widths[::2], widths[1::2], strict=True)
        by_axis = {-1 - place: pair for place, pair in enumerate(pairs)}
        raise ValueError(
            f"expected one width or (before, after), got {len(flat)}. If they are in torch's"
            f" order, from the last axis back, write pad_width={by_axis}"
        )


def parse_widths(pad_width: Any, rank: int) -> list[tuple[Size, Size]]:
    """`(before, after)` for each axis, from any form that `numpy.pad` takes."""
    if isinstance(pad_width, Mapping):
        return _parse_widths_by_axis(pad_width, rank)
    if not is_sequence(pad_width) or (len(pad_width) and not any(map(is_sequence, pad_width))):
        _refuse_torch_widths(pad_width if is_sequence(pad_width) else (), rank)
        return [_parse_pair(pad_width)] * rank
    if len(pad_width) not in (1, rank):
        raise ValueError(f"pad_width has rank {len(pad_width)}, but the input has rank {rank}")
    pairs = [_parse_pair(widths) for widths in pad_width]
    return pairs if len(pairs) == rank else pairs * rank


def parse_fill(value: Any, dtype: str) -> Any:
    """The constant as an expression of the input's type."""
    if isinstance(value, tvm.ir.Expr):
        return value.astype(dtype)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float):
        raise TypeError(f"constant_value must be a number or a scalar expression: {value!r}")
    if dtype == "bool":
        return tirx.const(bool(value), dtype)
    if dtype in ("float16", "float32") and abs(value) > float(np.finfo(dtype).max):
        # As numpy prints the largest value, it is a little larger.
        with np.errstate(over="ignore"):
            rounded = float(np.array(value, dtype))
        value = rounded if np.isfinite(rounded) else value
    try:
        return tirx.const(int(value) if "int" in dtype else float(value), dtype)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"constant_value {value!r} does not fit in {dtype}") from error


def parse_fills(values: Any, rank: int, dtype: str) -> list[tuple[Any, Any]]:
    """`(before, after)` for each axis, from any form of `numpy.pad`'s `constant_values`."""
    is_nested = is_sequence(values) and any(map(is_sequence, values))
    axes = list(values) if is_nested else [values]
    if len(axes) not in (1, rank):
        raise ValueError(f"constant_values has rank {len(axes)}, but the input has rank {rank}")
    pairs = []
    for axis in axes:
        sides = list(axis) if is_sequence(axis) else [axis]
        if len(sides) not in (1, 2):
            raise ValueError(
                f"expected one constant or (before, after), got {len(sides)}: {axis!r}"
            )
        pairs.append((parse_fill(sides[0], dtype), parse_fill(sides[-1], dtype)))
    return pairs if len(pairs) == rank else pairs * rank
