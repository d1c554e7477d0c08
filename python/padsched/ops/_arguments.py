"""Reads the arguments of the padding operators."""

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

_MODES = {
    "constant": "constant",
    "zeros": "constant",
    "replicate": "replicate",
    "edge": "replicate",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "circular": "circular",
    "wrap": "circular",
}


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def parse_modes(mode: str | Sequence[str], rank: int) -> list[str]:
    """The canonical name of each axis's mode."""
    names = list(mode) if _is_sequence(mode) else [mode]
    for name in names:
        if not isinstance(name, str) or name.lower() not in _MODES:
            raise ValueError(f"unknown pad mode {name!r}. Modes: {', '.join(_MODES)}")
    modes = [_MODES[str(name).lower()] for name in names]
    if not _is_sequence(mode):
        return modes * rank
    if len(modes) != rank:
        raise ValueError(f"mode is given for {len(modes)} axes, but the input has rank {rank}")
    return modes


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
    sides = list(widths) if _is_sequence(widths) else [widths]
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


def parse_widths(pad_width: Any, rank: int) -> list[tuple[Size, Size]]:
    """`(before, after)` for each axis, from any form that `numpy.pad` takes."""
    if isinstance(pad_width, Mapping):
        return _parse_widths_by_axis(pad_width, rank)
    if not _is_sequence(pad_width) or (len(pad_width) and not any(map(_is_sequence, pad_width))):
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
    try:
        return tirx.const(int(value) if "int" in dtype else float(value), dtype)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"constant_value {value!r} does not fit in {dtype}") from error
