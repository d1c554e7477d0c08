"""Chooses for each padded convolution among a region, the cut and a stored pad.

It runs before the graph is split into forward and backward, and so also decides what is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointPolicy

from padsched_graph.aten.moves import new_reader
from padsched_graph.aten.nodes import constant_of, example_of, is_plain, name_of
from padsched_graph.aten.torch_version import example_size, holds
from padsched_graph.cut import costs
from padsched_graph.cut.finder import CAST, CannotCutError, Padded, layer_of, padded_forms
from padsched_graph.cut.geometry import Layer
from padsched_graph.cut.gradient import fold_of
from padsched_graph.cut.rewrite import cut_convolution, cut_gradients
from padsched_graph.inductor import speed
from padsched_graph.inductor.layouts import has_deep_pixels, is_fusable, is_stored, order_of
from padsched_graph.inductor.log import LOG, LoggedPad
from padsched_graph.inductor.measure import shares_of

_aten = torch.ops.aten


@dataclass(frozen=True)
class Choice:
    fate: str
    reason: str
    padded: Padded
    layer: Layer | None = None
    least_elements: int = 0

    def logged(self) -> LoggedPad:
        description = ", ".join(map(str, self.padded.pads))
        return LoggedPad(self.padded.nodes[0].name, description, self.fate, self.reason)


def _sizes(node: Any) -> tuple[int, ...]:
    return tuple(map(example_size, example_of(node).shape))


def _has_region(node: Any, is_gradient: bool) -> bool:
    filters, channels, *taps = _sizes(node.args[1])
    filters, result = filters // example_size(example_of(node.args[8])), example_of(node)
    if result.device.type != "cpu":
        return False
    if is_gradient and speed.is_dense(channels, filters, prod(taps)):
        return False
    counts = (channels, filters) if is_gradient else (filters, channels)
    facts = result.itemsize < 4, has_deep_pixels(node.args[0])
    return not speed.reason_for_library(*counts, prod(taps), *facts)


def _passes_to_store(whole: Padded, count: int, is_gradient: bool) -> float:
    """For the first `count` of its pads."""
    x = example_of(whole.source)
    if not count:
        return 0
    if is_gradient:
        return speed.PASSES_TO_FOLD
    # Inductor gives the library's 2-D convolutions channels last.
    is_gathered = x.ndim != 4 and any(pad.axis == order_of(x)[-1] for pad in whole.pads[:count])
    # A pad of 16-bit floats is traced between two casts.
    source = whole.source.args[0] if name_of(whole.source) == CAST else whole.source
    others = (user for user in source.users if user not in (*whole.nodes, whole.source))
    is_shared = any(user < whole.nodes[0] and name_of(user) != "sym_size.int" for user in others)
    is_kept = any(
        user.target is _aten.convolution_backward.default for user in whole.nodes[0].users
    )
    return 1 if is_gathered or is_shared or is_kept or is_stored(source) else speed.PASSES_IF_JOINED


def _is_only_for(node: Any, padded: Padded) -> bool:
    return all(
        user is node
        or user in padded.nodes
        or name_of(user) == "sym_size.int"
        or (user.target is _aten.convolution_backward.default and user.args[2] is node.args[1])
        for each in padded.nodes
        if prod(_sizes(each)) >= prod(_sizes(padded.source))
        for user in each.users
    )


def _added(
    shares: costs.Shares, whole: Padded, form: Padded, work: costs.Work
) -> tuple[float, float]:
    """To the library's time: by the cut of `form`, and by storing the whole pad."""
    crops = any(axis.is_uneven for axis in work.layer.axes)
    left = _passes_to_store(whole, len(whole.pads) - len(form.pads), work.is_gradient)
    cut = shares.edges + shares.one_pass * (left + crops * speed.PASSES_IF_JOINED)
    return cut, shares.one_pass * _passes_to_store(whole, len(whole.pads), work.is_gradient)


def _least_elements(whole: Padded, form: Padded, work: costs.Work) -> int:
    """Of an input of dynamic size, for the cut to pay. It halves the longest free axis."""
    sizes = enumerate(example_of(form.source).shape)
    free, shape = [axis for axis, size in sizes if constant_of(size) is None], list(work.shape)
    reaches, least = [1, 1, *(axis.reach for axis in work.layer.in_order())], prod(shape) * 3 // 4
    while free := [axis for axis in free if shape[axis] >= 4 * reaches[axis]]:
        shape[max(free, key=shape.__getitem__)] //= 2
        smaller = work._replace(shape=tuple(shape))
        cut, stored = _added(costs.estimated(smaller), whole, form, smaller)
        if cut > stored + speed.TIME_FOR_MEMORY:
            return least
        least = prod(shape)
    return 0


def choose(node: Any, forms: list[Padded], is_gradient: bool, measures: bool) -> Choice:
    whole, result = forms[-1], example_of(node)
    if not speed.may_rewrite(result, measures):
        return Choice("stored", f"the cut has not been timed on {result.device.type}", whole)
    if _has_region(node, is_gradient):
        return Choice("folded", "our own convolution is faster with so few filters", whole)
    options, refusal = [], "other calls read it too"
    for form in (form for form in forms if _is_only_for(node, form)):
        try:
            layer = layer_of(node, form)
        except CannotCutError as error:
            refusal = str(error)
            continue
        work = costs.Work(layer, _sizes(form.source), _sizes(node.args[1]), is_gradient)
        is_timed = measures and result.device.type != "meta"
        shares = shares_of(work, result) if is_timed else costs.estimated(work)
        cut, stored = _added(shares, whole, form, work)
        reason = f"the cut adds {cut:.1%} to the library's time, and a stored pad {stored:.1%}"
        choice = Choice("stored", reason, whole)
        if cut <= stored + speed.TIME_FOR_MEMORY * (form is whole):
            choice = Choice("cut", reason, form, layer, _least_elements(whole, form, work))
        options.append((choice.layer is None, cut, choice))
    best = min(options, key=lambda option: option[:2], default=None)
    return best[2] if best else Choice("stored", refusal, whole)


def _guarded(choice: Choice) -> Choice:
    """An input too small for the cut then compiles anew."""
    if holds(example_of(choice.padded.source).numel() >= choice.least_elements):
        return choice
    return Choice("stored", "its sizes may be too small for the cut", choice.padded)


def padded_convolutions(graph: Any) -> Iterator[tuple[Any, list[Padded]]]:
    for node in graph.find_nodes(op="call_function", target=_aten.convolution.default):
        is_usual = is_plain(node) and example_of(node).is_floating_point() and not node.args[6]
        if is_usual and (forms := padded_forms(node.args[0], new_reader())):
            yield node, forms


def _is_overwritten(source: Any) -> bool:
    """Whether the graph changes an input that the backward pass might make it from."""
    nodes = [source]
    for node in nodes:
        if any(user.target is _aten.copy_.default and user.args[0] is node for user in node.users):
            return True
        nodes += [each for each in node.all_input_nodes if is_fusable(node) and each not in nodes]
    return False


def _cut_gradients(node: Any, call: Any, forms: list[Padded], measures: bool) -> None:
    for each in forms[-1].nodes:
        each.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)
    gradient = next((user for user in call.users if user.args[1:] == (0,) and user.users), None)
    if gradient is None or not call.args[10][0] or [*call.args[4:10]] != [*node.args[3:9]]:
        return
    choice = _guarded(choose(node, forms, True, measures))
    if choice.layer is None:
        return
    halo = {pad.axis: (int(pad.widths[0]), int(pad.widths[1])) for pad in choice.padded.pads}
    if fold := fold_of(gradient, halo):
        cut_gradients(gradient, choice.padded, choice.layer, fold)
        LOG.info("[convolution_backward] is cut, as %s", choice.reason)
    else:
        LOG.info("[convolution_backward] is stored, as its gradient is joined with another")


def cut_convolutions(graph: Any, measures: bool) -> None:
    for node, forms in padded_convolutions(graph):
        whole = forms[-1]
        backward = [
            user
            for user in node.args[0].users
            if user.target is _aten.convolution_backward.default and user.args[2] is node.args[1]
        ]
        if backward and _is_overwritten(whole.source):
            # torch would keep the overwritten input, in order to make the pad again.
            choice = Choice("stored", "its input is overwritten before the backward pass", whole)
        else:
            choice = _guarded(choose(node, forms, False, measures))
            for call in backward if speed.may_rewrite(example_of(node), measures) else ():
                _cut_gradients(node, call, forms, measures)
        if choice.layer:
            cut_convolution(node, choice.padded, choice.layer)
        pad = choice.logged()
        extra = {"pads": (pad,)} if choice.layer else {}
        LOG.info("[convolution] %s: %s, as %s", pad.description, pad.fate, pad.reason, extra=extra)
    graph.eliminate_dead_code()
