"""What padsched uses of TVM beyond its documented API. Check each when the pinned TVM changes."""

from typing import Any

import tvm_ffi
from tvm import IRModule, s_tir, tirx
from tvm.ir.transform import Sequential
from tvm.s_tir import meta_schedule as ms
from tvm.s_tir.meta_schedule.tune_context import _normalize_mod

IS_SCHEDULED = "tirx.is_scheduled"
NO_ALIAS = "tirx.noalias"
# Asks TVM to work out the regions that a block reads and writes.
DETECT_REGIONS = {"tirx.script_parsing_detect_access": tirx.const(3, "int32")}
# The Relax pass that groups calls into kernels, and the mark of a function that it leaves alone.
GROUPING_PASS = "FuseOps"
OP_PATTERN, OPAQUE_PATTERN = "op_pattern", 8
# The last of the Relax passes that settle which kernels there are.
LAST_FUSION_PASS = "FuseTIR"
# The one that turns a reshape or a copy into a view.
VIEW_PASS = "RewriteDataflowReshape"

# By kind of instruction, the attribute that a trace stores as serialized IR.
SERIALIZED_ATTRIBUTE = {"TransformLayout": 2, "TransformBlockLayout": 0}


def host_cpu_features() -> dict[str, bool]:
    """Each feature that LLVM can detect, and whether this machine has it."""
    found = tvm_ffi.get_global_func("tvm.codegen.llvm.GetHostCPUFeatures")()
    return {str(name): bool(is_present) for name, is_present in found.items()}


def with_vector_accesses(function: tirx.PrimFunc) -> tirx.PrimFunc:
    """As far into TVM's lowering as the pass that turns a vectorized loop into vectors."""
    steps = s_tir.transform
    passes = [
        steps.CanonicalizeLoop(),
        steps.LowerCrossThreadReduction(),
        steps.LowerInitBlock(),
        steps.PlanAndUpdateBufferAllocationLocation(),
        steps.ConvertBlocksToOpaque(),
        steps.LiftThreadBinding(),
        steps.CompactBufferAllocation(),
        steps.LowerAutoCopy(),
        steps.UnifyThreadBinding(),
        steps.LowerMatchBuffer(),
        steps.StmtSimplify(),
        steps.LowerOpaqueBlock(),
        tirx.transform.FlattenBuffer(),
        tirx.transform.VectorizeLoop(),
    ]
    return Sequential(passes)(IRModule({"main": function}))["main"]


def as_workload(function: tirx.PrimFunc) -> IRModule:
    """The module under which MetaSchedule files `function`."""
    return _normalize_mod(function)


def uninitialized_context(*arguments: Any) -> ms.TuneContext:
    """`TuneContext`'s own constructor also imports every tensor intrinsic."""
    return ms._ffi_api.TuneContext(*arguments)


def initialize_context(context: ms.TuneContext) -> None:
    ms._ffi_api.TuneContextInitialize(context)


def block_rule_name(target_key: str, rule: str) -> str:
    """The global function that MetaSchedule calls for a block's `schedule_rule` attribute."""
    return f"s_tir.meta_schedule.{target_key}.{rule}"
