"""TVM's importer of ONNX graphs, with sizes worked out here and every shape checked."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from math import inf, nan, prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import tvm
from onnx import numpy_helper
from tvm import IRModule, relax, tirx
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter, onnx_input

from padsched._base.tvm_version import OnnxHooks
from padsched._frontends.onnx import pads, views, windows
from padsched._frontends.onnx import sizes as onnx_sizes
from padsched._frontends.onnx.inference import inferred_shapes
from padsched._frontends.onnx.sizes import MOST_ELEMENTS, dtype_of, is_small, is_symbolic
from padsched._frontends.scalars import as_tensor, typed
from padsched._frontends.shapes import Sample, check_shape, naming_node, with_common_sizes
from padsched.relax._graph import as_int, shape_of, static_shape_of
from padsched.relax._pads.lowering import with_named_sizes

# Each with the inputs that it takes as arrays, if they are known. It gives None for TVM's own.
_TAKING_SIZES: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    "ConstantOfShape": (views.filled, (0,)),
    "Expand": (views.expanded, (1,)),
    "Gather": (views.gathered, ()),
    "Pad": (pads.pad, (1, 3)),
    "Range": (views.counted, (0, 1, 2)),
    "Reshape": (views.reshaped, (1,)),
    "Slice": (views.sliced, (1, 2, 3, 4)),
}
_WINDOWS: dict[str, Callable[..., Any]] = {
    "AveragePool": windows.average_pool,
    "Conv": windows.convolution,
    "ConvTranspose": windows.transposed_convolution,
    "LpPool": windows.norm_pool,
    "MaxPool": windows.max_pool,
}
_SUMS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "AveragePool", "GlobalAveragePool")
_JOINING = ("Add", "Concat", "Div", "Max", "Mean", "Min", "Mul", "Sub", "Sum", "Where")
# The first size of each sample, and the step to the next size. They cover equal sizes with many
# factors, and the remainders by a small stride.
_SAMPLES = ((960, 0), (257, 4), (262, 4), (271, 6))


def _inputs_within(node: Any) -> set[str]:
    """The branches of an If use tensors that are not among its inputs."""
    graphs = [each.g for each in node.attribute if each.HasField("g")]
    inner = (_inputs_within(each) for graph in graphs for each in graph.node)
    return {*node.input, *(out.name for graph in graphs for out in graph.output)}.union(*inner)


def _needed(graph: Any) -> tuple[list[Any], set[str]]:
    """The nodes and the tensors that the outputs depend on."""
    wanted, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if not wanted.isdisjoint(node.output):
            nodes.append(node)
            wanted |= _inputs_within(node)
    return nodes[::-1], wanted


def _naming_unknown_sizes(given: Any) -> list[Any]:
    """Copies of a graph's inputs. TVM would take all sizes that have no name to be equal."""
    inputs = [deepcopy(each) for each in given]
    for place, each in enumerate(inputs):
        for axis, size in enumerate(each.type.tensor_type.shape.dim):
            if size.dim_value <= 0 and not size.dim_param:
                size.dim_param = f"input{place}_axis{axis}"
    return inputs


def _require_whole_sizes(x: Any, scales: Any) -> None:
    """ONNX steps through the input by a Resize's scale, and TVM by that of the sizes."""
    for size, scale in zip(reversed(shape_of(x) or []), reversed(scales), strict=False):
        if scale * scale.dtype.type(as_int(size) or 1) % 1:
            raise NotImplementedError(
                f"a size times the scale {scale:g} is no whole number. Give it `sizes`"
            )


class Importer(OnnxHooks, ONNXGraphImporter):  # type: ignore[misc]
    def __init__(self, *options: Any) -> None:
        super().__init__(*options)
        # A known value joins `values` only when an operator takes it as data.
        self._known: dict[str, np.ndarray] = {}
        # What is known from parameters that the caller may replace, each with its node. It may
        # serve as a size, and is computed anew as data.
        self._from_parameters: dict[str, Any] = {}
        self._graph_inputs: list[str] = []

    def run(self, graph: Any, opset: int) -> IRModule:
        self._graph_inputs = [each.name for each in graph.input]
        parts = {name: getattr(graph, name) for name in ("initializer", "node", "output")}
        return self.from_onnx(
            SimpleNamespace(input=_naming_unknown_sizes(graph.input), **parts), opset
        )

    @cached_property
    def _samples(self) -> list[Sample]:
        sizes = (size for name in self._graph_inputs for size in shape_of(self.values[name]) or ())
        symbols = dict.fromkeys(var for n in sizes for var in tirx.analysis.undefined_vars(n))
        samples = _SAMPLES if symbols else _SAMPLES[:1]
        return [{n: first + i * step for i, n in enumerate(symbols)} for first, step in samples]

    def convert_graph(self, graph: Any) -> None:
        for tensor in graph.initializer:
            if tensor.name not in self.values:  # Of a branch.
                self.values[tensor.name] = relax.const(
                    tvm.runtime.tensor(numpy_helper.to_array(tensor))
                )
            if prod(tensor.dims) <= MOST_ELEMENTS and is_small(
                value := numpy_helper.to_array(tensor)
            ):
                self._known[tensor.name] = value
                if isinstance(self.values[tensor.name], relax.Var):
                    self._from_parameters[tensor.name] = None
        nodes, used = _needed(graph)
        for node in nodes:
            with naming_node(f"{node.op_type} `{node.name or node.output[0]}`"):
                if not self._precompute(node):
                    self._convert(node)
                    self._check(node, used)
        for output in graph.output:
            self._tensor(output.name)

    def convert_branch(self, graph: Any) -> Any:
        scope = self.values, self._known, self._from_parameters
        self.values, self._known, self._from_parameters = map(dict, scope)
        self.convert_graph(graph)
        results = [self.values[output.name] for output in graph.output]
        self.values, self._known, self._from_parameters = scope
        return results[0] if len(results) == 1 else relax.Tuple(results)

    def _precompute(self, node: Any) -> bool:
        """Whether its outputs are known without running the model."""
        inputs = [self._known.get(name) for name in node.input]
        is_known = all(name in self._known for name in node.input if name)
        results = None
        if node.op_type == "Constant":
            results = onnx_sizes.by_reference(node, [], self.opset)
            if not is_small(results[0]):
                self.values[node.output[0]] = relax.const(results[0], str(results[0].dtype))
                return True
        elif node.op_type in ("Shape", "Size"):
            results = self._shape_or_size(node)
        elif is_known and onnx_sizes.can_evaluate(node) and self._stays_small(node, inputs):
            results = onnx_sizes.evaluate(node, inputs, self.opset)
            if results and any(name in self._from_parameters for name in node.input):
                self._from_parameters.update(dict.fromkeys(node.output, node))
        self._known.update(zip(node.output, results or (), strict=False))
        return results is not None

    def _stays_small(self, node: Any, inputs: list[Any]) -> bool:
        shapes = inferred_shapes(node, inputs, self.opset, self._samples[0]).values()
        return all(prod(size or 1 for size in shape) <= MOST_ELEMENTS for shape in shapes)

    def _shape_or_size(self, node: Any) -> list[np.ndarray] | None:
        (name,) = node.input
        if name in self._known:
            return onnx_sizes.by_reference(node, [np.empty(self._known[name].shape)], self.opset)
        if getattr(self.values[name].ty, "ndim", -1) < 0:
            return None
        self.values[name] = with_named_sizes(self.bb, self.values[name])
        sizes, bounds = shape_of(self.values[name]) or [], self.attributes_of(node)
        if node.op_type == "Size":
            return [onnx_sizes.as_array([prod(sizes, start=tirx.const(1, "int64"))], (), "int64")]
        sizes = sizes[bounds.get("start") : bounds.get("end")]
        return [onnx_sizes.as_array(sizes, [len(sizes)], "int64")]

    def _tensor(self, name: str) -> Any:
        if name and name not in self.values:
            value = self._known[name]
            if name in self._from_parameters:
                self._convert(self._from_parameters[name])
            elif is_symbolic(value):
                self.values[name] = as_tensor(self.bb, [*value.flat], value.shape, dtype_of(value))
            else:
                self.values[name] = relax.const(value, dtype_of(value))
        return self.values[name] if name else None

    def _convert(self, node: Any) -> None:
        attributes = self.attributes_of(node)
        if node.op_type == "NonMaxSuppression":
            raise NotImplementedError("TVM gives it a row for every box that it might select")
        if node.op_type == "Resize" and len(node.input) > 2 and self._is_constant(node.input[2]):
            _require_whole_sizes(self._tensor(node.input[0]), self._known[node.input[2]])
        if node.op_type == "If" and self._is_constant(node.input[0]):
            branch = "then_branch" if self._known[node.input[0]] else "else_branch"
            return self._inline(node, attributes[branch])
        if node.op_type in _TAKING_SIZES:
            convert, places = _TAKING_SIZES[node.op_type]
            inputs = onnx_input(
                self._known[name] if place in places and name in self._known else self._tensor(name)
                for place, name in enumerate(node.input)
            )
            if (result := convert(self.bb, inputs, attributes)) is not None:
                self.values[node.output[0]] = self.bb.normalize(result)
                return None
        for name in node.input:
            self._tensor(name)
        self.convert_node(node)

    def _is_constant(self, name: str) -> bool:
        is_fixed = name in self._known and name not in self._from_parameters
        return is_fixed and not is_symbolic(self._known[name])

    def _inline(self, node: Any, branch: Any) -> None:
        self.convert_graph(branch)
        for name, output in zip(node.output, branch.output, strict=True):
            for table in (self.values, self._known, self._from_parameters):
                if output.name in table:
                    table[name] = table[output.name]

    def _check(self, node: Any, used: set[str]) -> None:
        inputs = [self._known.get(name, self.values.get(name)) for name in node.input]
        values = (self.values.get(name) for name in [*node.input, *node.output])
        is_static = not any(map(is_symbolic, inputs)) and all(
            static_shape_of(value) is not None for value in values if isinstance(value, relax.Expr)
        )
        for sample in [{}] if is_static else self._samples:
            for name, shape in inferred_shapes(node, inputs, self.opset, sample).items():
                if name in used and all(size is None or size >= 0 for size in shape):
                    check_shape(self.values.get(name), shape, sample, "ONNX")

    def convert_operator(self, op_name: str, inputs: Any, attrs: Any) -> Any:
        if op_name in _SUMS and inputs[0].ty.dtype == "float16":
            # TVM would add in float16, where a total soon stops growing.
            wide = (x if x is None else typed(self.bb, x, "float32") for x in inputs)
            total = self.convert_operator(op_name, onnx_input(wide), attrs)
            return self.bb.normalize(relax.op.astype(total, "float16"))
        if op_name == "IsInf":  # TVM ignores the attributes.
            signs = (1, "detect_positive"), (-1, "detect_negative")
            wanted = (sign * inf if attrs.get(name, 1) else nan for sign, name in signs)
            tests = (relax.op.equal(inputs[0], relax.const(n, inputs[0].ty.dtype)) for n in wanted)
            return self.bb.normalize(relax.op.logical_or(*tests))
        if op_name in _JOINING:
            inputs = with_common_sizes(self.bb, list(inputs), attrs.get("axis"))

        def stock(inputs: Any, attrs: Any) -> Any:
            return self.stock_operator(op_name, onnx_input(inputs), attrs)

        if op_name in _WINDOWS:
            return self.bb.normalize(_WINDOWS[op_name](self.bb, inputs, attrs, stock))
        return stock(inputs, attrs)
