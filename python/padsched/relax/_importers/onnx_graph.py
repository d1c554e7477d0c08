"""TVM's importer of ONNX graphs, with Pad converted here."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import tvm
from tvm import relax, te, tirx
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter

from padsched.relax._graph import shape_of, static_shape_of
from padsched.relax._importers.onnx_sizes import Sizes
from padsched.relax._importers.pads import emit_pad
from padsched.relax._lowering import Widths, with_named_sizes

_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}
# The places of `pads` and `axes` among the inputs.
_SIZE_INPUTS = (1, 3)
_SUMS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "AveragePool", "GlobalAveragePool")


def _is_pad(node: Any) -> bool:
    return bool(node.op_type == "Pad" and node.domain in ("", "ai.onnx"))


def _inputs_within(node: Any) -> set[str]:
    """The branches of an If use tensors that are not among its inputs."""
    graphs = [each.g for each in node.attribute if each.HasField("g")]
    inner = (_inputs_within(each) for graph in graphs for each in graph.node)
    return {*node.input, *(out.name for graph in graphs for out in graph.output)}.union(*inner)


def _known_widths(pads: Any, axes: Any, rank: int) -> Widths:
    numbers = list(range(rank)) if axes is None else [int(axis) for axis in axes]
    if len(pads) != 2 * len(numbers):
        raise ValueError(f"it has {len(pads)} pads for {len(numbers)} axes")
    if len({axis % rank for axis in numbers if -rank <= axis < rank}) != len(numbers):
        raise ValueError(f"{numbers} are not distinct axes of a tensor of rank {rank}")
    widths: Widths = [(0, 0)] * rank
    for place, axis in enumerate(numbers):
        widths[axis] = pads[place], pads[place + len(numbers)]
    return widths


def _checked_widths(pads: Any, axes: Any, shape: list[Any], parts: Any) -> Any:
    """Stores, for each axis, what is added before it, what is cropped there, and its new size."""
    rank, count, zero = len(shape), int(axes.shape[0]), tirx.const(0, "int64")

    def require(test: Any, message: str) -> Any:
        # TVM's wrapper names the first two the other way round.
        return tirx.AssertStmt(test, tvm.ir.StringImm("ValueError"), [tvm.ir.StringImm(message)])

    in_range = (tirx.all(axes[k] >= -rank, axes[k] < rank) for k in range(count))
    steps = [require(test, f"a Pad has an axis outside rank {rank}") for test in in_range]
    for axis, size in enumerate(shape):
        named = [axes[k] % rank == axis for k in range(count)]
        times = sum((test.astype("int64") for test in named), zero)
        steps.append(require(times <= 1, f"a Pad names axis {axis} twice"))
        before, after = (
            sum((tirx.Select(named[k], pads[first + k], zero) for k in range(count)), zero)
            for first in (0, count)
        )
        result = size + before + after
        steps.append(require(result >= 0, f"a Pad crops more than all of axis {axis}"))
        for part, value in enumerate((tirx.max(before, zero), tirx.max(-before, zero), result)):
            steps.append(tirx.BufferStore(parts, value, [tirx.const(3 * axis + part, "int64")]))
    return tirx.SeqStmt(steps)


def _run_time_widths(builder: relax.BlockBuilder, x: Any, pads: Any, axes: Any) -> Widths:
    """They are made of three sizes for each axis, since TVM takes no size to be negative."""
    rank = x.ty.ndim
    known_axes = np.arange(rank) if axes is None else axes
    if isinstance(known_axes, np.ndarray):
        numbers = [int(axis) for axis in known_axes]
        axes = relax.const(numbers, "int64")
    else:
        numbers = list(range(rank))
    if isinstance(pads, np.ndarray):
        pads = builder.emit(relax.op.shape_to_tensor(relax.ShapeExpr(list(pads))))
    lengths = static_shape_of(pads), static_shape_of(axes)
    if lengths[0] is None or lengths[1] is None or lengths[0] != [2 * lengths[1][0]]:
        raise ValueError("the lengths of its pads and axes must be fixed, with two pads an axis")

    def widths(pads: te.Tensor, axes: te.Tensor, shape: list[Any]) -> te.Tensor:
        def body(inputs: Any, outputs: Any) -> Any:
            return _checked_widths(inputs[0], inputs[1], shape, outputs[0])

        extent = tirx.const(3 * rank, "int64")
        return te.extern([[extent]], [pads, axes], body, dtype="int64", name="widths")

    sizes = [tirx.Var(f"width{i}", "int64") for i in range(3 * rank)]
    shape = builder.emit(relax.op.tensor_to_shape(builder.emit_te(widths, pads, axes, shape_of(x))))
    builder.match_cast(shape, relax.ShapeType(sizes))
    padded = {axis % rank for axis in numbers}
    found: Widths = [(0, 0)] * rank
    for axis in padded:
        adds, crops, result = sizes[3 * axis : 3 * axis + 3]
        found[axis] = adds - crops, result - x.ty.shape.values[axis] - adds + crops
    return found


class Importer(ONNXGraphImporter):  # type: ignore[misc]
    def _construct_nodes(self, graph: Any) -> None:
        sizes = Sizes(graph)
        for node in self._needed(graph, sizes):
            if not _is_pad(node):
                super()._construct_nodes(SimpleNamespace(node=[node]))
                continue
            inputs = [self._input(node, place, sizes) for place in range(len(node.input))]
            try:
                self._nodes[node.output[0]] = self._pad(inputs, self._parse_attr(node.attribute))
            except ValueError as error:
                raise ValueError(f"Pad `{node.name or node.output[0]}`: {error}") from error

    def _convert_operator(self, op_name: str, inputs: Any, attrs: Any, opset: int) -> Any:
        if op_name == "Pad":  # From a branch of an If.
            return self._pad(list(inputs), attrs)
        if op_name in _SUMS and inputs[0].ty.dtype == "float16":
            # TVM would add in float16, where a total soon stops growing.
            for place, x in enumerate(list(inputs)):
                inputs[place] = x if x is None else self.bb.emit(relax.op.astype(x, "float32"))
            total = super()._convert_operator(op_name, inputs, attrs, opset)
            return relax.op.astype(self.bb.emit(total), "float16")
        return super()._convert_operator(op_name, inputs, attrs, opset)

    @staticmethod
    def _needed(graph: Any, sizes: Sizes) -> list[Any]:
        """Without the nodes that only work out widths, many of which TVM cannot convert."""
        wanted, nodes = {output.name for output in graph.output}, []
        for node in reversed(graph.node):
            if wanted.isdisjoint(node.output):
                continue
            nodes.append(node)
            if not _is_pad(node):
                wanted |= _inputs_within(node)
                continue
            for place, name in enumerate(node.input):
                is_size = place in _SIZE_INPUTS and sizes.has(name)
                wanted |= sizes.measured(name) if is_size else {name}
        return nodes[::-1]

    def _shape_of(self, name: str) -> Any:
        self._nodes[name] = with_named_sizes(self.bb, self._nodes[name])
        return shape_of(self._nodes[name])

    def _input(self, node: Any, place: int, sizes: Sizes) -> Any:
        name = node.input[place]
        if place in _SIZE_INPUTS and sizes.has(name):
            return sizes.value(name, self._shape_of)
        return self._nodes[name] if name else None

    def _pad(self, inputs: list[Any], attrs: dict[str, Any]) -> Any:
        x, *rest = [*inputs, None, None, None][:4]
        pads, fill, axes = (
            each.value.numpy() if isinstance(each, tvm.ir.GenericConst) else each for each in rest
        )
        mode = attrs.get("mode", b"constant").decode()
        if mode not in _MODES:
            raise ValueError(f"unknown mode {mode!r}. Modes: {', '.join(_MODES)}")
        x = with_named_sizes(self.bb, x)
        if pads is None:
            pads = np.array(attrs.get("pads", attrs.get("paddings")))
        if isinstance(pads, np.ndarray) and not isinstance(axes, relax.Expr):
            widths = _known_widths(pads.tolist(), axes, x.ty.ndim)
        else:
            widths = _run_time_widths(self.bb, x, pads, axes)
        if fill is None or mode != "constant":
            fill = attrs.get("value", 0)
        elif isinstance(fill, np.ndarray):
            fill = fill.item() if fill.size else 0
        return emit_pad(self.bb, x, widths, _MODES[mode], fill, crops_first=mode != "constant")
