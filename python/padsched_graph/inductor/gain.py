"""Decides whether a region would be faster than Inductor's code, and how its tensors are laid out.

Inductor joins a pad with the arithmetic on both sides. That costs little where the boundary lies
across its vectors, or is a constant. Along the vectors it gathers each element, and before a
convolution it stores the pad.
"""

from typing import Any

from padsched_graph.aten.nodes import call_of, constant_of, example_of, is_plain, name_of
from padsched_graph.aten.torch_version import example_size
from padsched_graph.inductor import speed
from padsched_graph.inductor.layouts import (
    CHANNELS_LAST,
    Layouts,
    has_deep_pixels,
    is_alias,
    is_fusable,
    is_stored,
    order_of,
)
from padsched_graph.inductor.regions import MOVES, Region, Regions, has_dense_sum
from padsched_graph.inductor.writer import Value, Written, elements, in_order, reread, write

_CONVOLUTION = "convolution.default"


def _is_read_whole(node: Any) -> bool:
    return all(
        _is_read_whole(user) if is_alias(user) else not is_fusable(user)
        for user in node.users
        if name_of(user) != "sym_size.int"
    )


def _elements_read(node: Any) -> int:
    whole = elements(example_of(node).shape)
    parts = (user for user in node.users if name_of(user) != "sym_size.int")
    return sum(_elements_read(u) if is_alias(u) and is_plain(u) else whole for u in parts)


def _is_stencil(values: list[Value]) -> bool:
    """Whether it reads a pad at several places for one output."""
    shared = reread(values)
    return any(v.op == "reduce" or (v.op == "boundary" and v in shared) for v in values)


def _is_along_rows(pad: Value, order: list[int]) -> bool:
    """And so gathered by Inductor."""
    if pad.op == "pad_gradient":
        return any(constant_of(width) != 0 for width in pad.details["widths"][order[-1]])
    return pad.details["axis"] == order[-1] and all(p[2] is None for p in pad.details["pieces"])


def _weights(region: Region) -> list[Any]:
    calls = map(call_of, region.members)
    places = {_CONVOLUTION: 1, "convolution_backward.default": 2}
    return [call.args[places[name_of(call)]] for call in calls if name_of(call) in places]


def _most_taps(region: Region) -> int:
    return max((elements(example_of(weight).shape[2:]) for weight in _weights(region)), default=0)


def _suits_library(region: Region) -> bool:
    """Whether it has a filter that the library runs as well, in vectors across the channels."""
    root, taps = region.members[-1], _most_taps(region)
    shape = list(map(example_size, example_of(root).shape))
    if not taps or len(shape) < 4 or shape[1] < speed.MANY_CHANNELS:
        return False
    is_large = taps > speed.MOST_TAPS_OF_MANY_CHANNELS
    return is_large or shape[-1] < speed.SHORTEST_ROW or has_deep_pixels(root)


def _is_concatenated(node: Any) -> bool:
    users = node.users
    return any(_is_concatenated(u) if is_alias(u) else name_of(u) == "cat.default" for u in users)


class Judge:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._layouts = Layouts(self._stays_in_library)

    def _stays_in_library(self, node: Any) -> bool:
        if name_of(node) == "convolution_backward.default":
            firsts = [user for user in node.users if user.args[1:] == (0,)]
            return not firsts or self._regions.call(firsts[0]) is None
        return node not in self._regions.after_pads

    def _large_inputs(self, region: Region) -> list[Any]:
        inputs = [value for value in in_order(region.result) if value.op == "input"]
        most = max((elements(value.shape) for value in inputs), default=0)
        return [v.details["node"] for v in inputs if 4 * elements(v.shape) >= most]

    def _follows_library(self, region: Region) -> bool:
        images = [node for node in self._large_inputs(region) if example_of(node).ndim == 4]
        return any(map(self._layouts.follows_library, images))

    def _is_convolved(self, node: Any) -> bool:
        """Perhaps after a cast, or the pads of other axes."""
        calls = ((u, self._regions.call(u)) for u in node.users if u.op == "call_function")
        return any(
            self._is_convolved(user) if call and call.only_moves else name_of(user) == _CONVOLUTION
            for user, call in calls
        )

    def written(self, region: Region) -> Written:
        root, is_last = example_of(region.members[-1]), self._follows_library(region)
        large, weights = self._large_inputs(region), _weights(region)
        stays_last = is_last and root.ndim == 4 and not has_dense_sum(in_order(region.result))
        own = CHANNELS_LAST if stays_last else order_of(root)
        has_pixels = is_last or any(order_of(example_of(node))[-1:] == [1] for node in large)

        def order(node: Any) -> list[int]:
            x = example_of(node)
            if node in weights and has_pixels:
                # Inductor lays them out as the vectors read them.
                return (
                    [*range(1, x.ndim), 0]
                    if constant_of(x.shape[1]) == 1
                    else [0, *range(2, x.ndim), 1]
                )
            return CHANNELS_LAST if is_last and x.ndim == 4 and node in large else order_of(x)

        return write(region.result, order, own)

    def reason_against(self, region: Region, written: Written) -> str | None:
        root, values = region.members[-1], in_order(region.result)
        is_among_library = self._follows_library(region) or self._layouts.feeds_library(root)
        suits_library = _suits_library(region)
        has_pad = any(node in self._regions.pads for node in region.members)
        if (is_among_library or suits_library) and not has_pad:
            return "the library pads with zeros for nothing"
        if suits_library and _most_taps(region) > speed.MOST_TAPS_OF_FIRST_CHANNELS:
            return "so large a window is faster in torch's library"
        ops = {value.op for value in values}
        if ops & {"sin", "cos"} and "reduce" not in ops:
            return "its sines are most of the work, and Inductor's are faster"
        reads_stored = all(map(is_stored, self._large_inputs(region)))
        is_alone = _is_read_whole(root) and reads_stored
        count = constant_of(example_of(root).numel()) or speed.FEWEST_ELEMENTS
        if count < speed.FEWEST_ELEMENTS and not is_alone and "reduce" not in ops:
            return "Inductor computes so few elements sooner than a call returns"
        if _is_stencil(values):
            return None
        if is_among_library:
            return (
                "Inductor stores it in the same pass that lays it out for a library's convolution"
            )
        if 2 * _elements_read(root) < elements(example_of(root).shape):
            return "Inductor computes only the part of it that is read"
        is_move = ops <= {*MOVES, "pad_gradient"}
        if is_move and _is_concatenated(root):
            return "Inductor writes it straight into its place in a `cat`"
        if self._is_convolved(root) and not reads_stored:
            return "Inductor stores only the pad, and a region would need its input stored too"
        orders = [step.details["order"] for step in written.program.inputs]
        orders = [order for order in (written.program.order, *orders) if order]
        for pad in written.pads:
            order = next((order for order in orders if len(order) == len(pad.shape)), None)
            if order and _is_along_rows(pad, order):
                return None
        return None if is_alone and is_move else "Inductor joins it with its neighbours at no cost"
