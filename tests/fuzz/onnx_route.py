"""A model through ONNX. onnxruntime is the oracle."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import padsched
from onnx import helper, numpy_helper
from tvm.relax.frontend import onnx as stock_importer

from tests.fuzz import layers
from tests.fuzz.cases import Case, EnterPhase, Kernel, Maker
from tests.fuzz.model import Model
from tests.fuzz.relax_route import kernel_of

_OPSET, _IR_VERSION = 19, 9
_END = np.iinfo("int64").max
_MODES = {"replicate": "edge", "circular": "wrap"}
# No operand of `//` is negative, so it does not show that Div truncates.
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "//": "Div", "%": "Mod", "==": "Equal"}
_OPERATORS["if"] = "Where"


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any, dtype: str = "int64") -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def width(self, width: layers.Width, x: str, axis: int) -> str:
        if isinstance(width, tuple):
            operands = [self.width(operand, x, axis) for operand in width[1:]]
            return self.node(_OPERATORS[width[0]], *operands)
        if width == "n":
            return self.node("Gather", self.node("Shape", x), self.constant([axis]))
        return self.constant([width])

    def pad(self, layer: layers.Padding, x: str) -> str:
        pairs = [(0, 0), (0, 0), *layer.widths]
        widths = [(pair[side], axis) for side in (0, 1) for axis, pair in enumerate(pairs)]
        if all(isinstance(width, int) for width, _ in widths):
            pads = self.constant([width for width, _ in widths])
        else:
            pads = self.node("Concat", *(self.width(w, x, axis) for w, axis in widths), axis=0)
        fill = [self.constant(layer.fill, self.dtype)] if layer.fill else []
        return self.node("Pad", x, pads, *fill, mode=_MODES.get(layer.mode, layer.mode))

    def part(self, x: str, axis: int, start: int, stop: int) -> str:
        return self.node("Slice", x, *(self.constant([n]) for n in (start, stop, axis)))

    def sliding(self, layer: layers.Convolution | layers.Pool, x: str, channels: int) -> str:
        rank = len(layer.taps)
        window = {"kernel_shape": layer.taps, "strides": [layer.stride] * rank}
        is_same = isinstance(layer.padding, str)
        window |= {"auto_pad": layer.padding} if is_same else {"pads": layer.padding * 2}
        if isinstance(layer, layers.Convolution):
            weights = self.constant(layer.weights(channels, self.dtype), self.dtype)
            window |= {"dilations": [layer.dilation] * rank}
            return self.node("Conv", x, weights, group=1 if layer.filters else channels, **window)
        window |= {"ceil_mode": int(layer.rounds_up)}
        if layer.kind == "max":
            return self.node("MaxPool", x, **window)
        return self.node("AveragePool", x, count_include_pad=int(layer.counts_padding), **window)

    def layer(self, layer: layers.Layer, x: str, channels: int) -> str:
        if isinstance(layer, layers.Padding):
            return self.pad(layer, x)
        if isinstance(layer, layers.Sliding):
            return self.sliding(layer, x, channels)
        if layer == layers.Pointwise("double"):
            return self.node("Mul", x, self.constant(2, self.dtype))
        if isinstance(layer, layers.Pointwise):
            return self.node(layer.name.capitalize(), x)
        if isinstance(layer, layers.Crop):
            return self.part(x, layer.axis, layer.before, -layer.after)
        if isinstance(layer, layers.Difference):
            later = self.part(x, layer.axis, layer.distance, _END)
            return self.node("Sub", later, self.part(x, layer.axis, 0, -layer.distance))
        end = self.part(x, layer.axis, -layer.width, _END)
        return self.node(
            "Concat", end, x, self.part(x, layer.axis, 0, layer.width), axis=layer.axis
        )


def proto_of(model: Model) -> onnx.ModelProto:
    graph, result = _Graph(model.dtype), "x"
    for layer, shape in zip(model.stages, model.shapes(model.shape), strict=False):
        result = graph.layer(layer, result, shape[1])
    element = helper.np_dtype_to_tensor_dtype(np.dtype(model.dtype))
    sizes = [f"n{axis}" if axis in model.symbolic else n for axis, n in enumerate(model.shape)]
    x = helper.make_tensor_value_info("x", element, sizes)
    y = helper.make_tensor_value_info(result, element, [None] * len(sizes))
    return helper.make_model(
        helper.make_graph(graph.nodes, "model", [x], [y], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def cases(model: Model) -> list[Case]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Its optimizer merges a pad of zeros into a max pool, which changes the values.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    serialized = proto_of(model).SerializeToString()
    session = onnxruntime.InferenceSession(serialized, options, ["CPUExecutionProvider"])
    return [
        Case([x], list(map(model.expected, session.run(None, {"x": x})))) for x in model.inputs()
    ]


def build(model: Model, maker: Maker, enter: EnterPhase) -> Kernel:
    enter("import")
    importer = padsched.relax if maker is Maker.PADSCHED else stock_importer
    return kernel_of(importer.from_onnx(proto_of(model)), model, maker, enter)
