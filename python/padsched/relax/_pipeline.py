"""TVM's pipeline for a target, with padsched's passes in their places."""

from typing import Any

import tvm
from tvm import IRModule, relax
from tvm.ir.transform import Sequential
from tvm.s_tir import SBlockRealize
from tvm.s_tir.meta_schedule import Database
from tvm.target import Target

from padsched._base.lookup import prim_funcs
from padsched._base.tvm_version import GROUPING_PASS, LAST_FUSION_PASS, VIEW_PASS
from padsched._schedule.backends import backend_of
from padsched._schedule.dataflow import Dataflow
from padsched.relax import _passes
from padsched.relax._fuse import fuse_pads
from padsched.relax._graph import calls_in, op_name, relax_functions
from padsched.relax._in_place import fence_writes
from padsched.relax._kernels import apply_database, has_pad, schedule_each, schedule_other
from padsched.relax._layers.nan import keep_nan
from padsched.relax._layers.restate import restate_layers
from padsched.relax._outcomes import Outcomes
from padsched.relax._pads.find import find_pads
from padsched.relax._pads.pad import PAD
from padsched.relax._pads.simplify import simplify_pads
from padsched.relax._passes import as_pass, check_arguments, checked_target


def _calls(mod: IRModule) -> list[relax.Call]:
    return [call for _, function in relax_functions(mod) for call in calls_in(function)]


def _pads_anything(mod: IRModule) -> bool:
    """A convolution's or a pool's own padding counts."""
    if any(op_name(c) == PAD or any(getattr(c.attrs, "padding", ())) for c in _calls(mod)):
        return True
    functions = (f for _, f in prim_funcs(mod) if isinstance(f.body, SBlockRealize))
    return any(has_pad(Dataflow(function)) for function in functions)


def _is_whole(target: Target) -> bool:
    """Whether padsched schedules all of a padded model, as TVM's pipeline schedules nothing."""
    return not backend_of(target).has_stock_schedules


def _stock(target: Target) -> Any:
    return backend_of(target).relax_pipeline


def _split_after_fusion(target: Target) -> tuple[list[Any], list[Any]]:
    passes = _stock(target).legalize_passes(target)
    end = [step.info.name for step in passes].index(LAST_FUSION_PASS) + 1
    return passes[:end], passes[end:]


def fuse_model(mod: IRModule, target: Target, outcomes: Outcomes) -> tuple[IRModule, bool]:
    """The model with its kernels settled but not yet scheduled, and whether it has a pad."""
    fusion, _ = _split_after_fusion(target)
    with target:
        finding = as_pass("FindPads", lambda mod: find_pads(mod, lowers_others=True))
        mod = Sequential([*_stock(target).library_dispatch_passes(target), finding])(mod)
        mod = keep_nan(mod)
        has_pads = _pads_anything(mod)
        if has_pads:
            grouping = [step.info.name for step in fusion].index(GROUPING_PASS)
            fusion.insert(grouping, as_pass("FenceWrites", fence_writes))
            fusion = [
                as_pass("SimplifyPads", lambda mod: simplify_pads(mod, outcomes)),
                _passes.LegalizePads(),
                *([as_pass("RestateLayers", restate_layers)] if _is_whole(target) else []),
                *fusion,
                as_pass("FusePads", lambda mod: fuse_pads(mod, outcomes, target)),
            ]
        return Sequential(fusion)(mod), has_pads


def _where_possible(view_pass: tvm.transform.Pass) -> tvm.transform.Pass:
    """It fails as `is_reshape` would, on a slice that TVM alone had fused. Reshapes then copy."""

    def run(mod: IRModule) -> IRModule:
        try:
            return view_pass(mod)
        except tvm.error.InternalError:
            return mod

    return as_pass(VIEW_PASS, run)


def _compile(mod: IRModule, target: Target, database: Database | None) -> IRModule:
    has_views = "relax.call_tir_inplace" not in map(op_name, _calls(mod))
    mod, has_pads = fuse_model(mod, target, Outcomes())
    _, default_schedules = _split_after_fusion(target)
    lowering = _stock(target).dataflow_lower_passes(target) + _stock(target).finalize_passes(target)
    if has_pads:
        # That pass ignores in-place writes, and would meet copies that TVM alone had fused away.
        lowering = [
            _where_possible(step) if step.info.name == VIEW_PASS else step
            for step in lowering
            if has_views or step.info.name != VIEW_PASS
        ]
    with target:
        if has_pads:
            mod = _passes.SchedulePads(target, database)(mod)
            mod = as_pass("ScheduleOthers", lambda m: schedule_each(schedule_other, target, m))(mod)
        elif database is not None:
            mod = apply_database(mod, target, database)
        return Sequential(default_schedules + lowering)(mod)


def pipeline(target: Any = None, database: Database | None = None) -> tvm.transform.Pass:
    """The pipeline for `tvm.compile(mod, target, relax_pipeline=...)`, on a CPU or a GPU.

    It is TVM's own for the target, and also finds, legalizes, folds and schedules pads. A model
    with no pad compiles as it does under TVM's. Functions that have a record in `database`, which
    `padsched.meta_schedule.tune_relax` fills, get their tuned schedule.

    It is registered as `"padsched"`. Without a `target`, it takes the one being compiled for.
    """
    check_arguments(target, database)
    return as_pass("pipeline", lambda mod: _compile(mod, checked_target(target), database))


relax.register_pipeline("padsched")(pipeline)
