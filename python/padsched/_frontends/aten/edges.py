"""Tells whether a `torch.cat` joins a tensor of dynamic size and its own edges into a pad."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from padsched.relax._pads.pad import AxisPad
from padsched.relax._pads.takes import match_table

_COPIES = ("alias.default", "clone.default")
_TO_THE_END = 2**62
_WIDEST_EDGE = 4096


@dataclass(frozen=True)
class JoinedPad:
    source: Any
    axis: int
    pad: AxisPad


def _name(node: Any) -> str:
    return str(getattr(node.target, "__name__", ""))


def _is_known(test: Any) -> bool:
    """Whether it holds at every size that the program was exported for."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return bool(statically_known_true(test))


def _sliced(node: Any, source: Any, axis: int) -> list[int] | None:
    arguments: list[Any] = [None, 0, None, None, 1]
    arguments[: len(node.args)] = node.args
    _, along, start, stop, step = arguments
    size = source.meta["val"].shape[axis]
    start, stop = start or 0, _TO_THE_END if stop is None else stop
    if along % source.meta["val"].ndim != axis or step != 1:
        return None
    if not (isinstance(start, int) and isinstance(stop, int)):
        return None
    if start < 0 and stop >= _TO_THE_END:
        stop = 0
    elif (start < 0) != (stop < 0):
        return None
    reach = max(-start, stop)
    return list(range(start, stop)) if reach <= _WIDEST_EDGE and _is_known(size >= reach) else None


def _edge(node: Any, source: Any, axis: int) -> list[int] | None:
    """The positions of `source` that `node` holds. Negative ones count from the end."""
    name, own = _name(node), node.meta["val"]
    if name == "slice.Tensor" and node.args[0] is source:
        return _sliced(node, source, axis)
    if name not in (*_COPIES, "expand.default", "repeat.default", "flip.default"):
        return None
    inner = _edge(node.args[0], source, axis)
    if not inner or own.ndim != source.meta["val"].ndim:
        return None
    if name == "flip.default":
        return inner[::-1] if [along % own.ndim for along in node.args[1]] == [axis] else None
    sizes = enumerate(zip(own.shape, source.meta["val"].shape, strict=True))
    if not all(number == axis or _is_known(a == b) for number, (a, b) in sizes):
        return None
    return inner * (own.shape[axis] // len(inner)) if isinstance(own.shape[axis], int) else None


def match_cat(node: Any) -> JoinedPad | None:
    parts, rank = node.args[0], node.meta["val"].ndim
    axis = (node.args[1] if len(node.args) > 1 else 0) % rank
    for place, source in enumerate(parts):
        if source.meta["val"].ndim != rank:
            return None
        edges = [_edge(part, source, axis) for part in (*parts[:place], *parts[place + 1 :])]
        if not edges or not all(edges):
            continue
        before = [position for edge in edges[:place] for position in edge or ()]
        after = [position for edge in edges[place:] for position in edge or ()]
        # Long enough that no position counted from one end is taken for one from the other.
        size = 2 * (max(map(abs, before + after)) + len(before + after)) + 2
        pad = match_table(np.array([*before, *range(size), *after]) % size, size)
        if pad is not None and pad.before == len(before):
            return JoinedPad(source, axis, pad)
    return None
