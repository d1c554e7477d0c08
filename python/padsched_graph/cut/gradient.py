"""Follows the gradient of a padded tensor to where it has become that of the pad's source.

Autograd spells that fold differently for each spelling of the pad, but always linearly. So suppose
that the halo's terms have already been added to the interior, and that the halo holds zeros. Then
each call either crops the halo, or gives zeros, and the whole fold comes to nothing.
"""

from dataclasses import dataclass, field
from typing import Any

from padsched_graph.aten.indices import runs_of_indices
from padsched_graph.aten.moves import COPIES, GATHERS, start_of
from padsched_graph.aten.nodes import by_axis, constant_of, example_of, name_of
from padsched_graph.aten.torch_version import all_arguments, holds
from padsched_graph.cut.finder import CAST
from padsched_graph.runs import is_whole

# For each axis that still has a halo.
Halo = dict[int, tuple[int, int]]

_PUTS = ("index_put.default", "_unsafe_index_put.default")
_KEEP_ZEROS = (
    *(*COPIES, *GATHERS, CAST, "slice.Tensor", "select.int", "rev.default", "flip.default"),
    *("sum.dim_IntList", "squeeze.dim", "squeeze.dims", "unsqueeze.default", "expand.default"),
    *("view.default", "permute.default"),
)
_ADD_UP = (*_PUTS, "add.Tensor", "slice_scatter.default", "select_scatter.default", "cat.default")


@dataclass
class Fold:
    end: Any = None
    """The source's gradient, or else the gradient of a pad that has more axes than the cut."""
    rest: list[Any] = field(default_factory=list)
    """The widths that are then left to it."""
    sums: list[tuple[Any, int]] = field(default_factory=list)
    """Additions of zeros, each with the place of its other operand."""


def _is_zeros(node: Any, zeros: set[Any]) -> bool:
    return node in zeros or (name_of(node) == "full.default" and node.args[1] == 0)


def _gives_zeros(node: Any, zeros: set[Any]) -> bool:
    if name_of(node) in _KEEP_ZEROS:
        return node.args[0] in zeros
    if name_of(node) == "add.Tensor" and isinstance(example_of(node.args[1]), int | float):
        return False
    tensors = (each for each in node.all_input_nodes if hasattr(example_of(each), "dtype"))
    floats = (each for each in tensors if example_of(each).is_floating_point())
    return name_of(node) in _ADD_UP and all(_is_zeros(each, zeros) for each in floats)


def _less(halo: Halo, crops: dict[int, tuple[Any, Any]]) -> Halo | None:
    left = dict(halo)
    for axis, sides in crops.items():
        pairs = zip(left.pop(axis, (0, 0)), sides, strict=True)
        before, after = (constant_of(width - crop) for width, crop in pairs)
        if before is None or after is None or min(before, after) < 0:
            return None
        if before or after:
            left[axis] = before, after
    return left


def _slice_of(node: Any) -> tuple[int, Any, Any] | None:
    """Its axis, and what it leaves out at each end."""
    if name_of(node) != "slice.Tensor" or all_arguments(node)[4] != 1:
        return None
    x, axis, start, *_ = all_arguments(node)
    size = example_of(x).shape[axis]
    if (first := start_of(start, size)) is None:
        return None
    return axis % example_of(x).ndim, first, size - first - example_of(node).shape[axis]


def _is_in_halo(node: Any, halo: Halo) -> bool:
    if not (found := _slice_of(node)):
        return False
    (before, after), length = halo.get(found[0], (0, 0)), example_of(node).shape[found[0]]
    rooms = constant_of(before - found[1] - length), constant_of(after - found[2] - length)
    return any(room is not None and room >= 0 for room in rooms)


def _scattered(node: Any, halo: Halo) -> Halo | None:
    """The gradient of a gather, if that puts the interior where it was."""
    base, indices, _, accumulates = all_arguments(node)
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if not accumulates or not _is_zeros(base, set()) or len(axes) != 1 or axes[0] not in halo:
        return None
    size, place = example_of(base).shape[axes[0]], 0
    for run in runs_of_indices(indices[axes[0]], size) or ():
        if constant_of(place) == halo[axes[0]][0] and is_whole(run, size, constant_of):
            return _less(halo, {axes[0]: halo[axes[0]]})
        place += run.length
    return None


def _cropped(node: Any, halo: Halo) -> Halo | None:
    """What is left of the halo after a call that keeps the interior as it is."""
    name = name_of(node)
    if name in (*COPIES, CAST):
        return halo
    if name in _PUTS:
        return _scattered(node, halo)
    if name == "constant_pad_nd.default":
        widths = [-example_of(n) for n in node.args[1]]
        crops = all(holds(width >= 0) for width in widths)
        return (
            _less(halo, dict(enumerate(by_axis(widths, example_of(node).ndim)))) if crops else None
        )
    found = _slice_of(node)
    return _less(halo, {found[0]: found[1:]}) if found else None


def _after_pad_backward(node: Any, halo: Halo, fold: Fold) -> Halo | None:
    widths = dict(enumerate(by_axis([example_of(n) for n in node.args[1]], example_of(node).ndim)))
    if (left := _less(halo, widths)) is not None:
        return left
    if _less(halo, {axis: widths[axis] for axis in halo}) != {}:
        return None
    last = example_of(node).ndim - 1
    fold.rest = [0 if last - at // 2 in halo else n for at, n in enumerate(node.args[1])]
    return {}


def fold_of(gradient: Any, halo: Halo) -> Fold | None:
    """None if the gradient is used in any other way."""
    fold, zeros, halos, node = Fold(), set[Any](), {gradient: halo}, gradient
    waiting = set(gradient.users)
    while waiting:
        if (node := node.next) not in waiting:
            continue
        waiting.remove(node)
        if name_of(node) == "sym_size.int" or node.op == "output":
            return None
        padded = [each for each in node.all_input_nodes if each in halos]
        own, left = halos[padded[0]] if padded else {}, None
        if _is_in_halo(node, own) if padded else _gives_zeros(node, zeros):
            zeros.add(node)
            waiting |= node.users.keys()
            continue
        if name_of(node) == "add.Tensor" and not node.kwargs and zeros & set(node.args):
            place = int(node.args[0] in zeros)
            other, result = example_of(node.args[place]), example_of(node)
            if getattr(other, "dtype", None) != result.dtype or other.shape != result.shape:
                return None
            fold.sums.append((node, place))
            if not padded:
                continue
            left = own
        elif len(padded) == 1 and name_of(node) == "pad_backward.default":
            left = _after_pad_backward(node, own, fold)
        elif len(padded) == 1:
            left = _cropped(node, own)
        if left is None or (not left and fold.end):
            return None
        if left:
            halos[node] = left
            waiting |= node.users.keys()
        else:
            fold.end = node
    return fold if fold.end else None
