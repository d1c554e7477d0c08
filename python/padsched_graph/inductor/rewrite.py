"""Puts one call in the place of each region of an ATen graph that gains."""

import warnings
from typing import Any

import torch

from padsched_graph.aten.nodes import example_of, name_of
from padsched_graph.aten.torch_version import formula_of, is_repeatable
from padsched_graph.inductor.call import REGION
from padsched_graph.inductor.gain import Judge
from padsched_graph.inductor.layouts import is_alias, is_dense
from padsched_graph.inductor.libraries import record_for
from padsched_graph.inductor.log import LOG, log_left, log_region
from padsched_graph.inductor.measure import seconds_of_both
from padsched_graph.inductor.operators.elementwise import cast
from padsched_graph.inductor.regions import Region, Regions
from padsched_graph.inductor.whole_pads import PAD_BACKWARD
from padsched_graph.inductor.writer import UnsupportedError, Written, require


def _node_of_size(graph: Any, symbol: Any) -> Any:
    for node in graph.find_nodes(op="placeholder"):
        given = example_of(node)
        if isinstance(given, torch.SymInt) and formula_of(given) == symbol:
            return node
        for axis, size in enumerate(getattr(given, "shape", ())):
            if formula_of(size) == symbol:
                found = graph.call_function(torch.ops.aten.sym_size.int, (node, axis))
                found.meta["val"] = size
                return found
    raise UnsupportedError(f"no input of the graph has the size {symbol}")


def _can_end_a_region(node: Any) -> bool:
    """A view is left to Inductor, so that it shares memory as it should."""
    example = example_of(node)
    if example.dtype == torch.bool or not example.ndim or not is_dense(example):
        return False
    if not is_alias(node):
        return True
    # The rows of `F.unfold`'s windows show only once they are viewed as an image again.
    source = node.args[0]
    splits = name_of(node) == "view.default" and example.ndim > example_of(source).ndim
    return (
        splits
        and len(source.users) == 1
        and name_of(source).startswith(("sum", "mean", "amax", "amin"))
    )


def _erase_unused(root: Any) -> set[Any]:
    """It, and whatever only it has needed."""
    erased, waiting = set(), [root]
    while waiting:
        node = waiting.pop()
        is_pure = is_repeatable(node) or node.target is PAD_BACKWARD or name_of(node) == "getitem"
        if is_pure and not node.users and node not in erased:
            waiting += node.all_input_nodes
            node.graph.erase_node(node)
            erased.add(node)
        elif name_of(node) == "convolution_backward.default" and node not in erased:
            is_needed = any(user.args[1:] == (0,) for user in node.users)
            node.update_arg(10, [is_needed, *node.args[10][1:]])
    return erased


class _Rewriter:
    def __init__(self, graph: Any, measures: bool) -> None:
        self._graph, self._measures = graph, measures
        self._regions = Regions(graph)
        self._judge = Judge(self._regions)
        self._reasons: dict[Any, str] = {}
        self._taken: set[Any] = set()

    def _timing(self, region: Region, written: Written) -> str:
        ours, theirs = seconds_of_both(region, written)
        times = f"{ours * 1e6:.0f} us in TVM, and {theirs * 1e6:.0f} us in Inductor"
        require(ours < theirs, f"it takes {times}")
        return f" It takes {times}."

    def _take(self, region: Region) -> None:
        root = region.members[-1]
        region = Region(region.members, cast(region.result, example_of(root).dtype))
        written = self._judge.written(region)
        if not self._measures and (reason := self._judge.reason_against(region, written)):
            raise UnsupportedError(reason)
        text = written.program.text()
        try:
            record, is_reused = record_for(text)
        except Exception as error:  # Whatever TVM cannot build, Inductor still can.
            warnings.warn(f"padsched leaves [{region.name}] to Inductor: {error}", stacklevel=1)
            raise UnsupportedError(f"its build failed: {error}") from error
        require(not record.refusal, record.refusal)
        remark = self._timing(region, written) if self._measures else ""
        with self._graph.inserting_before(root):
            numbers = [_node_of_size(self._graph, symbol) for symbol in written.symbols]
            call = self._graph.call_function(REGION, (text, written.inputs, numbers))
        call.meta.update(
            {key: root.meta[key] for key in ("val", "stack_trace") if key in root.meta}
        )
        log_region(region.name, region.result, record, is_reused, remark)
        root.replace_all_uses_with(call)
        self._taken.update(region.members, _erase_unused(root))

    def run(self) -> None:
        regions = self._regions
        for root in reversed(regions.after_pads):
            is_used = any(name_of(user) != "sym_size.int" for user in root.users)
            if not is_used or not _can_end_a_region(root):
                continue
            region = None
            try:
                if region := regions.ending_in(root):
                    self._take(region)
            except UnsupportedError as error:
                LOG.debug("No region ends in `%s`: %s", root.name, error)
                for node in region.members if region else ():
                    self._reasons.setdefault(node, str(error))
        for pad in regions.pads:
            is_inner = bool(pad.users) and all(user in regions.pads for user in pad.users)
            if pad not in self._taken and not is_inner:
                reason = regions.refusals.get(pad) or self._reasons.get(pad)
                log_left(pad, reason or "no region ends in a tensor that it could write")


def replace_regions(module: Any, measures: bool) -> None:
    _Rewriter(module.graph, measures).run()
    module.graph.lint()
    module.recompile()
