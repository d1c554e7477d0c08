"""What a TVM must offer to run padsched, and the probe for it.

`tests/python/project/test_tvm_needs.py` keeps the table in step with the sources.
"""

import ctypes
import os
import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass

_COMPILER = "@rpath/libtvm_compiler.dylib" if sys.platform == "darwin" else "libtvm_compiler.so"


@dataclass(frozen=True)
class _Needs:
    """Each value of a dictionary is a list of names, with spaces between them."""

    types: dict[str, str]  # By type key, the fields. They may be inherited.
    functions: list[str]  # Global functions.
    operators: dict[str, str]  # By operator, the attributes.
    symbols: list[str]  # Of the compiler's library.
    python: dict[str, str]  # By module or class, what importing padsched takes from it.


def _prefixed(prefix: str, names: str) -> list[str]:
    return [f"{prefix}.{name}" for name in names.split()]


# Each is a type key, and also the global function that makes one.
_BINARY = _prefixed(
    "prim",
    "Add Sub Mul Div Mod FloorDiv FloorMod Min Max LShift RShift BitwiseAnd BitwiseOr BitwiseXor "
    "EQ NE LT LE GT GE And Or",
)

NEEDS = _Needs(
    types={
        "ffi.Object": "",
        "ir.Call": "op args",
        "ir.DictAttrs": "__dict__",
        "ir.Expr": "ty",
        "ir.FloatImm": "value",
        "ir.GlobalVar": "name_hint",
        "ir.IRModule": "functions",
        "ir.IntImm": "value",
        "ir.Op": "name",
        "ir.PrimType": "dtype",
        "ir.Range": "min extent",
        "ir.StringImm": "value",
        "ir.TensorLoad": "source indices",
        "ir.TensorRegion": "source region",
        "ir.Var": "name",
        **dict.fromkeys(_BINARY, "a b"),
        "prim.BitwiseNot": "",
        "prim.Broadcast": "value",
        "prim.Cast": "value",
        "prim.Let": "var value body",
        "prim.Not": "a",
        "prim.Ramp": "stride",
        "prim.Select": "condition true_value false_value",
        "prim.Shuffle": "vectors",
        "s_tir.Instruction": "kind inputs attrs",
        "s_tir.InstructionKind": "name",
        "s_tir.LoopRV": "",
        "s_tir.MatchBufferRegion": "buffer source",
        "s_tir.SBlock": (
            "name_hint iter_vars reads writes init body alloc_buffers match_buffers annotations"
        ),
        "s_tir.SBlockRV": "",
        "s_tir.SBlockRealize": "iter_values predicate block",
        "s_tir.Schedule": "",
        "s_tir.ScheduleState": "mod debug_mask enable_check",
        "s_tir.Trace": "insts decisions",
        "sym.IterMapResult": "indices",
        "sym.IterSplitExpr": "scale extent",
        "sym.IterSumExpr": "args base",
        "target.Target": "kind attrs",
        "target.TargetKind": "name",
        "tirx.AllocBuffer": "buffer",
        "tirx.AssertStmt": "",
        "tirx.AttrStmt": "",
        "tirx.Bind": "var value",
        "tirx.Break": "",
        "tirx.BufferStore": "buffer indices value",
        "tirx.BufferType": "dtype shape strides elem_offset data_alignment layout storage_scope",
        "tirx.Continue": "",
        "tirx.DeclBuffer": "buffer data",
        "tirx.Evaluate": "value",
        "tirx.For": "loop_var min extent step kind thread_binding body annotations",
        "tirx.IfThenElse": "condition then_case else_case",
        "tirx.IterVar": "var dom iter_type thread_tag",
        "tirx.PrimFunc": "params body attrs",
        "tirx.Return": "",
        "tirx.SeqStmt": "seq",
        "tirx.Stmt": "",
        "tirx.While": "",
    },
    functions=[
        *_prefixed(
            "ir",
            "BaseFuncWithAttr Call FloatImm GetOp IRModule IntImm Module_FromExpr "
            "Module_GetGlobalVar Module_UpdateFunction OpGetAttr PointerType PrimType "
            "Range_from_min_extent StringImm Var",
        ),
        "node.TVMScriptPrinterScript",
        *_BINARY,
        *_prefixed("prim", "Broadcast Cast Let Not Ramp Select Shuffle _OpAnd _OpOr"),
        *_prefixed("s_tir", "SBlock SBlockRealize analysis.GetSBlockReadWriteRegion"),
        *_prefixed(
            "s_tir.schedule",
            "ScheduleAnnotate ScheduleGet ScheduleGetFuncWorkingOn ScheduleGetMod "
            "ScheduleGetSBlock ScheduleGetState ScheduleState ScheduleStateGetCachedFlags "
            "ScheduleStateGetSRef ScheduleStateReplace ScheduleUnannotate ScheduleWorkOn Trace "
            "TraceApplyToSchedule TraceGetDecision TracedSchedule",
        ),
        *_prefixed(
            "s_tir.transform",
            "CanonicalizeLoop CompactBufferAllocation ConvertBlocksToOpaque LiftThreadBinding "
            "LowerCrossThreadReduction LowerInitBlock ManifestSharedMemoryLocalStage "
            "PlanAndUpdateBufferAllocationLocation",
        ),
        *_prefixed("sym", "Analyzer AnalyzerCanProveEqual AnalyzerSimplify DetectIterMap"),
        *_prefixed("target", "Target TargetCurrent build.llvm target_has_feature"),
        *_prefixed(
            "tirx",
            "AllocBuffer AssertStmt AttrStmt Bind BufferData BufferLoad BufferRegion BufferStore "
            "BufferType DeclBuffer Evaluate For IfThenElse IterVar SeqStmt "
            "transform.CreatePrimFuncPass",
        ),
        *_prefixed("transform", "PassInfo RunPass"),
        "tvm.codegen.llvm.GetHostCPUFeatures",
    ],
    operators={
        "prim.if_then_else": "TCallEffectKind",
        "prim.likely": "TCallEffectKind TVectorizable",
        "tirx.call_extern": "",
        "tirx.call_pure_extern": "TCallEffectKind",
        "tirx.reinterpret": "",
        "tirx.tvm_stack_alloca": "",
        "tirx.tvm_storage_sync": "",
        "tirx.tvm_struct_get": "",
        "tirx.tvm_struct_set": "",
    },
    symbols=["_ZN3tvm5s_tir17ScheduleStateNode21UpdateScopeSBlockInfoERKNS_4tirx4StmtE"],
    python={
        "tvm": "DataType IRModule",
        "tvm.base": "_LOADED_LIBS",
        "tvm.error": "InternalError",
        "tvm.ir": "GenericConst GlobalVar register_op_attr",
        "tvm.ir.Op": "get",
        "tvm.ir.transform": "Pass PassContext Sequential module_pass",
        "tvm.ir.utils": "derived_object",
        "tvm.relax": (
            "Binding BindingBlock BlockBuilder Call DataflowBlock Function Var VarBinding "
            "register_pipeline"
        ),
        "tvm.relax.BlockBuilder": "_begin_binding_block _begin_dataflow_block _end_block",
        "tvm.relax.backend.cpu_generic.pipeline": "",
        "tvm.relax.backend.cuda.pipeline": "",
        "tvm.relax.backend.gpu_generic.pipeline": "",
        "tvm.relax.expr_functor": "PyExprMutator mutator",
        "tvm.relax.op": "add subtract",
        "tvm.relax.op.nn": "conv1d conv2d conv3d",
        "tvm.runtime": "Module Tensor",
        "tvm.s_tir": "SBlock SBlockRealize Schedule ScheduleError",
        "tvm.s_tir.Schedule": (
            "add_unit_loop annotate bind copy decompose_reduction enter_postproc fuse get "
            "get_loops get_sblock parallel reorder sample_categorical split unannotate unroll"
        ),
        "tvm.s_tir.dlight": "ScheduleRule",
        "tvm.s_tir.meta_schedule": (
            "CostModel Database MeasureCandidate Mutator ScheduleRule SearchStrategy "
            "SpaceGenerator TuneContext"
        ),
        "tvm.s_tir.meta_schedule.SearchStrategy": "_initialize_with_tune_context",
        "tvm.s_tir.meta_schedule._ffi_api": "TuneContext TuneContextInitialize",
        "tvm.s_tir.meta_schedule.builder": "BuilderInput BuilderResult PyBuilder local_builder",
        "tvm.s_tir.meta_schedule.builder.local_builder": "_deserialize_params _serialize_params",
        "tvm.s_tir.meta_schedule.database": "TuningRecord Workload",
        "tvm.s_tir.meta_schedule.feature_extractor": "PyFeatureExtractor",
        "tvm.s_tir.meta_schedule.logging": "get_logger get_loggers_from_work_dir get_logging_func",
        "tvm.s_tir.meta_schedule.mutator": "PyMutator",
        "tvm.s_tir.meta_schedule.runner": "RunnerResult",
        "tvm.s_tir.meta_schedule.schedule_rule": "PyScheduleRule",
        "tvm.s_tir.meta_schedule.search_strategy": "PySearchStrategy",
        "tvm.s_tir.meta_schedule.tune_context": "_normalize_mod",
        "tvm.s_tir.meta_schedule.utils": (
            "cpu_count fork_seed get_global_func_with_default_on_worker"
        ),
        "tvm.s_tir.schedule": "Instruction InstructionKind LoopRV SBlockRV Trace",
        "tvm.s_tir.transform": "RemoveWeightLayoutRewriteBlock",
        "tvm.support.popen_pool": "PopenPoolExecutor StatusKind",
        "tvm.target": "Target codegen",
        "tvm.te": "Tensor comm_reducer",
        "tvm.tirx": (
            "Add FloorDiv For ForKind IntImm Max Min PrimFunc Stmt Sub abs const floordiv max min "
            "register_tir_pipeline"
        ),
        "tvm.transform": "Pass",
    },
)
# Of TVM's `ONNXGraphImporter`. Its module imports onnx, so these are probed at its first use.
ONNX_IMPORTER = "_construct_nodes _convert_operator _convert_subgraph _nodes _parse_attr"


def missing_onnx_names(importer: object) -> list[str]:
    """What TVM's importer lacks. `importer` is of a subclass, whose own methods do not count."""
    bases = (base for base in type(importer).__mro__ if base.__module__.startswith("tvm."))
    offered = {*vars(importer), *dir(next(bases))}
    return [name for name in ONNX_IMPORTER.split() if name not in offered]


def _missing_python(needs: _Needs) -> Iterator[str]:
    for owner, names in needs.python.items():
        try:
            found = pkgutil.resolve_name(owner)
        except Exception as error:  # A module that does not match its library may raise anything.
            yield f"{owner} ({type(error).__name__}: {error})"
        else:
            yield from (f"{owner}.{name}" for name in names.split() if not hasattr(found, name))


def _fields_of(type_key: str) -> set[str] | None:
    from tvm_ffi import core

    if core._object_type_key_to_index(type_key) is None:
        return None
    fields: set[str] = set()
    info: core.TypeInfo | None = core._lookup_or_register_type_info_from_type_key(type_key)
    while info is not None:
        fields.update(field.name for field in info.fields)
        info = info.parent_type_info
    return fields


def _ask(function: str, *arguments: object) -> object:
    """What a global function answers, or None if it is missing or raises."""
    from tvm_ffi import get_global_func

    try:
        return get_global_func(function)(*arguments)
    except Exception:  # The kind of error is TVM's to choose.
        return None


def _missing_operators(needs: _Needs) -> Iterator[str]:
    for name, attributes in needs.operators.items():
        operator = _ask("ir.GetOp", name)
        if operator is None:
            yield name
            continue
        for key in attributes.split():
            if _ask("ir.OpGetAttr", operator, key) is None:
                yield f"{key} of {name}"


def _compiler_library() -> ctypes.CDLL | None:
    """The one that TVM has loaded, found as `tir/cached_flags.cc` finds it."""
    try:
        return ctypes.CDLL(_COMPILER, os.RTLD_LAZY | os.RTLD_NOLOAD)
    except OSError:
        return None


def find_missing(needs: _Needs = NEEDS) -> dict[str, list[str]]:
    """By kind, what the imported TVM lacks. It is empty if padsched can run."""
    from tvm_ffi import get_global_func

    library = _compiler_library()
    if library is None:
        # Nearly all else is then missing too, which would bury the cause.
        return {"libraries": [f"{_COMPILER} (TVM has loaded only its runtime)"]}
    # First, as a module may register more.
    python = list(_missing_python(needs))
    fields = {key: _fields_of(key) for key in needs.types}
    missing = {
        "types": [key for key, found in fields.items() if found is None],
        "fields": [
            f"{key}.{name}"
            for key, found in fields.items()
            for name in needs.types[key].split()
            if found is not None and name not in found
        ],
        "global functions": [
            name for name in needs.functions if get_global_func(name, allow_missing=True) is None
        ],
        "operators": list(_missing_operators(needs)),
        "C++ symbols": [name for name in needs.symbols if not hasattr(library, name)],
        "Python names": python,
    }
    return {kind: names for kind, names in missing.items() if names}
