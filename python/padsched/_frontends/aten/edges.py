"""Tells whether a `torch.cat` joins a tensor of dynamic size and its own edges into a pad."""

from typing import Any, NamedTuple

import numpy as np

from padsched._base.torch_version import all_arguments, is_known
from padsched._frontends.aten.nodes import example_of, name_of
from padsched._frontends.views import BEYOND_ANY_SIZE
from padsched.relax._pads.pad import AxisPad
from padsched.relax._pads.takes import match_table

_COPIES = ("alias.default", "clone.default")
_WIDEST_EDGE = 4096


class JoinedPad(NamedTuple):
    place: int
    """Of the padded tensor, among the parts."""
    pad: AxisPad


def _sliced(node: Any, axis: int) -> list[int] | None:
    source, along, start, stop, step = all_arguments(node)
    shape = example_of(source).shape
    start, stop = start or 0, BEYOND_ANY_SIZE if stop is None else stop
    if along % len(shape) != axis or step != 1:
        return None
    if not (isinstance(start, int) and isinstance(stop, int)):
        return None
    if start < 0 and stop >= BEYOND_ANY_SIZE:
        stop = 0
    elif (start < 0) != (stop < 0):
        return None
    reach = max(-start, stop)
    is_within = reach <= _WIDEST_EDGE and is_known(shape[axis] >= reach)
    return list(range(start, stop)) if is_within else None


def _edge(node: Any, source: Any, axis: int) -> list[int] | None:
    """The positions of `source` that `node` holds. Negative ones count from the end."""
    name, own = name_of(node), example_of(node)
    if name == "slice.Tensor" and node.args[0] is source:
        return _sliced(node, axis)
    if name not in (*_COPIES, "expand.default", "repeat.default", "flip.default"):
        return None
    inner = _edge(node.args[0], source, axis)
    if not inner or own.ndim != example_of(source).ndim:
        return None
    if name == "flip.default":
        return inner[::-1] if [along % own.ndim for along in node.args[1]] == [axis] else None
    sizes = enumerate(zip(own.shape, example_of(source).shape, strict=True))
    if not all(number == axis or is_known(a == b) for number, (a, b) in sizes):
        return None
    return inner * (own.shape[axis] // len(inner)) if isinstance(own.shape[axis], int) else None


def match_cat(parts: list[Any], axis: int) -> JoinedPad | None:
    rank = max(example_of(part).ndim for part in parts)
    axis %= rank
    for place, source in enumerate(parts):
        if example_of(source).ndim != rank:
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
            return JoinedPad(place, pad)
    return None
