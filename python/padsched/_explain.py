"""`explain`: what padsched sees in a program, and what it would do with it."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from tvm import IRModule
from tvm.s_tir import Schedule, ScheduleError
from tvm.s_tir.schedule import SBlockRV
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._base import lookup
from padsched._base.target import as_target, target_of
from padsched._report.regions import report_blocks
from padsched._report.report import ModelPad, Outcome, Report
from padsched._schedule.backends import backend_of
from padsched._schedule.build import Built
from padsched._schedule.driver import cut_function, optimize_function
from padsched.relax._explain import explain_pads
from padsched.relax._graph import relax_functions
from padsched.relax._passes import checked_target

_Tool = Callable[[PrimFunc, Target], Built]


def _blocks_meant(obj: Any, mod: IRModule, block: SBlockRV | str) -> list[lookup.FoundBlock]:
    if isinstance(obj, Schedule):
        return [lookup.find_block(obj, block)]
    if not isinstance(block, str):
        raise TypeError(f"without a Schedule, a block is given by name, not {type(block).__name__}")
    candidates = lookup.all_blocks(mod)
    matches = [found for found in candidates if found.block.name_hint == block]
    if not matches:
        raise lookup.missing_block(block, candidates)
    return matches


def _rehearse(
    label: str, tool: _Tool, name: str, function: PrimFunc, target: Target, block: str | None
) -> Outcome:
    """It builds too, since only that counts a kernel's bodies and tells what TVM's rules do."""
    try:
        decisions = tool(function, target).decisions
    except ScheduleError as error:
        return Outcome(name, label, (), (), refusal=str(error))
    placements = tuple(p for p in decisions.placements.values() if block in (None, p.block))
    nests = tuple(nest for nest in decisions.nests if block in (None, nest.block))
    groups = tuple(group for group in decisions.groups if block in (None, *group.blocks))
    return Outcome(name, label, placements, nests, None, tuple(decisions.notes), groups)


def _explain_torch(exported: Any, block: Any, target: Any) -> Report:
    from padsched_graph.inductor.explain import explain_convolutions  # It needs torch.

    if block is not None or target is not None:
        raise TypeError("a torch model has no blocks, and its tensors' device is its target")
    pads = explain_convolutions(exported)
    return Report(
        (), (), tuple(ModelPad("main", **asdict(pad), bytes_saved=saved) for pad, saved in pads)
    )


def explain(
    obj: Schedule | PrimFunc | IRModule, block: SBlockRV | str | None = None, *, target: Any = None
) -> Report:
    """Report on each padded block, or on `block` alone. Changes nothing.

    The report has the regions that `decompose_padding` makes, the loops that `PartitionLoops` cuts,
    whether `optimize` folds or stores each pad, and which rule runs each block, all with their
    reasons. Without a `target`, it is the function's, or the current one, or else a CPU.

    For a Relax model and no `block`, it lists each pad instead: what `padsched.relax.pipeline`
    does with it and why, and the bytes saved. For a result of `torch.export`, it tells the same
    of `torch.compile`, for each pad before a convolution.
    """
    if type(obj).__name__ == "ExportedProgram":
        return _explain_torch(obj, block, target)
    mod = obj.mod if isinstance(obj, Schedule) else lookup.as_module(obj)
    if block is None and not isinstance(obj, Schedule) and any(relax_functions(mod)):
        return Report((), (), explain_pads(mod, checked_target(target)))
    subjects: dict[str, tuple[PrimFunc, Any]] = {n: (f, None) for n, f in lookup.prim_funcs(mod)}
    if block is not None:
        meant = _blocks_meant(obj, mod, block)
        subjects = {b.function_name: (b.function, str(b.block.name_hint)) for b in meant}
    blocks, outcomes = [], []
    for name, (function, wanted) in subjects.items():
        blocks += report_blocks(name, function, wanted)
        chosen = target_of(function) if target is None else as_target(target)
        tools: dict[str, _Tool] = {"PartitionLoops": cut_function}
        if backend_of(chosen).rules:
            tools["optimize"] = optimize_function
        outcomes += [_rehearse(*tool, name, function, chosen, wanted) for tool in tools.items()]
    told = (o for o in outcomes if o.placements or o.groups or o.nests or o.notes or o.refusal)
    return Report(tuple(blocks), tuple(told))
