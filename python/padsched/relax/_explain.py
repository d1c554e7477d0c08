"""Runs the pipeline as far as its decisions, to tell what becomes of each pad."""

from math import prod
from typing import Any

import tvm
from tvm import IRModule
from tvm.target import Target
from tvm.tirx import PrimFunc

from padsched._report.report import ModelPad
from padsched._schedule.dataflow import Dataflow
from padsched.relax._graph import op_name, relax_functions
from padsched.relax._kernels import is_schedulable, schedule_padded
from padsched.relax._outcomes import Outcomes
from padsched.relax._pipeline import fuse_model

# TOPI's name for the padding that an operator does for itself.
_OWN_PADDING = "pad_temp"


def _own_paddings(function: PrimFunc, target: Target) -> list[tuple[str, str, Any]]:
    """The fate, the reason and the bytes saved, for each."""
    pads = {pad.name: pad for pad in Dataflow(function).pads if pad.name.startswith(_OWN_PADDING)}
    placements = schedule_padded(function, target).decisions.placements if pads else {}
    found = []
    for placement in (p for p in placements.values() if p.block in pads):
        stage = pads[placement.block]
        size = prod(stage.outputs[0].ty.shape) * (stage.element_bits // 8)
        if placement.is_folded:
            found.append(("folded", f"it is computed inside {placement.reason}", size))
        else:
            found.append(("stored", placement.reason, 0))
    return found


def explain_pads(mod: IRModule, target: Target) -> tuple[ModelPad, ...]:
    outcomes = Outcomes()
    fused, has_pads = fuse_model(mod, target, outcomes)
    known: dict[Any, list[tuple[str, str, Any]]] = {}
    for global_var, function in relax_functions(fused) if has_pads else ():
        for binding in (b for block in function.body.blocks for b in block.bindings):
            callee = binding.value.args[0] if op_name(binding.value) == "relax.call_tir" else None
            if not isinstance(callee, tvm.ir.GlobalVar) or not is_schedulable(fused[callee]):
                continue
            if callee not in known:
                known[callee] = _own_paddings(fused[callee], target)
            for outcome in known[callee]:
                what = f"the padding of `{callee.name_hint}`"
                outcomes.add(global_var.name_hint, binding.var.name, what, *outcome)
    return outcomes.pads()
