"""What padsched uses of TVM beyond its documented API. Check each when the pinned TVM changes.

Importing this module probes the private names, and no other spells one.
"""

import hashlib
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import tvm
import tvm_ffi
from padsched_graph.probe import missing_names
from tvm import IRModule, relax, s_tir, tirx
from tvm.ir.transform import Sequential
from tvm.s_tir import meta_schedule as ms

NEEDS = {
    "tvm.base": "_LOADED_LIBS",
    "tvm.relax:BlockBuilder": "_begin_binding_block _begin_dataflow_block _end_block",
    "tvm.s_tir.meta_schedule:SearchStrategy": "_initialize_with_tune_context",
    "tvm.s_tir.meta_schedule._ffi_api": "TuneContext TuneContextInitialize",
    "tvm.s_tir.meta_schedule.builder.local_builder": "_deserialize_params _serialize_params",
    "tvm.s_tir.meta_schedule.tune_context": "_normalize_mod",
}
# Its module imports onnx, so these are probed at its first use.
ONNX_NEEDS = {
    "tvm.relax.frontend.onnx.onnx_frontend:ONNXGraphImporter": (
        "_construct_nodes _convert_operator _convert_subgraph _nodes _parse_attr"
    )
}


def require(needs: dict[str, str]) -> None:
    if missing := ", ".join(missing_names(needs)):
        raise ImportError(f"TVM {tvm.__version__} lacks: {missing}")


require(NEEDS)

IS_SCHEDULED = "tirx.is_scheduled"
IS_HOST_FUNCTION = "tirx.is_host_func"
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

# How a builder's workers are sent the parameters of a model.
serialize_params = ms.builder.local_builder._serialize_params
deserialize_params = ms.builder.local_builder._deserialize_params

# The libraries are too large to read, so size and time stand in. They are taken at import, since a
# rebuild may replace the files under a running process.
_LIBRARY_STATS = [Path(library._name).stat() for library in tvm.base._LOADED_LIBS.values()]


@cache
def tvm_digest() -> str:
    """Tells one build of TVM from another, which its version does not in a checkout."""
    digest = hashlib.sha256(str([(s.st_size, s.st_mtime_ns) for s in _LIBRARY_STATS]).encode())
    # An editor's lock file is a link to nothing.
    for path in filter(Path.is_file, sorted(Path(tvm.__file__).parent.rglob("*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()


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


def begin_block(builder: relax.BlockBuilder, is_dataflow: bool) -> None:
    """The builder collects what is emitted until `end_block`, also outside a function."""
    if is_dataflow:
        builder._begin_dataflow_block()
    else:
        builder._begin_binding_block()


def end_block(builder: relax.BlockBuilder) -> relax.BindingBlock:
    return builder._end_block()


def as_workload(function: tirx.PrimFunc) -> IRModule:
    """The module under which MetaSchedule files `function`."""
    return ms.tune_context._normalize_mod(function)


def uninitialized_context(*arguments: Any) -> ms.TuneContext:
    """`TuneContext`'s own constructor also imports every tensor intrinsic."""
    return ms._ffi_api.TuneContext(*arguments)


def initialize_context(context: ms.TuneContext) -> None:
    ms._ffi_api.TuneContextInitialize(context)


def initialize_strategy(strategy: ms.SearchStrategy, context: ms.TuneContext) -> None:
    strategy._initialize_with_tune_context(context)


def block_rule_name(target_key: str, rule: str) -> str:
    """The global function that MetaSchedule calls for a block's `schedule_rule` attribute."""
    return f"s_tir.meta_schedule.{target_key}.{rule}"


class OnnxHooks:
    """Lets a class take over the nodes of TVM's `ONNXGraphImporter`, which must be its next base.

    The class defines `convert_graph(graph)`, `convert_branch(graph)` for a branch of an If, and
    `convert_operator(name, inputs, attributes)`, which `convert_node` calls.
    """

    def __init__(self: Any, *options: Any) -> None:
        require(ONNX_NEEDS)
        super().__init__(*options)

    @property
    def values(self: Any) -> Any:
        """The Relax expression of each tensor so far, by its name in the graph."""
        return self._nodes

    @values.setter
    def values(self: Any, values: dict[str, Any]) -> None:
        self._nodes = values

    def attributes_of(self: Any, node: Any) -> Any:
        return self._parse_attr(node.attribute)

    def convert_node(self: Any, node: Any) -> None:
        """Finds its inputs in `values`, and puts its outputs there."""
        super()._construct_nodes(SimpleNamespace(node=[node]))  # type: ignore[misc]

    def stock_operator(self: Any, name: str, inputs: Any, attributes: Any) -> Any:
        return super()._convert_operator(name, inputs, attributes, self.opset)  # type: ignore[misc]

    def _construct_nodes(self: Any, graph: Any) -> None:
        self.convert_graph(graph)

    def _convert_subgraph(self: Any, _builder: Any, graph: Any) -> Any:
        return self.convert_branch(graph)

    def _convert_operator(self: Any, name: str, inputs: Any, attributes: Any, _opset: int) -> Any:
        return self.convert_operator(name, inputs, attributes)
