"""Asks ONNX's shape inference about one node, at given values of the symbolic sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import checker, defs, helper, numpy_helper, shape_inference

from padsched._frontends.onnx.sizes import dtype_of, is_symbolic
from padsched._frontends.shapes import Sample, value_at
from padsched.relax._graph import is_tensor, shape_of

Shape = list[int | None]

# Before opset 22, inference counts a last window that starts in the padding. No runtime does.
_POOLS = ("AveragePool", "LpPool", "MaxPool")


def _as_run(node: Any) -> Any:
    """None where inference departs from the specification: it adds `output_padding` to SAME."""
    attributes = {each.name: each for each in node.attribute}
    if "auto_pad" in attributes and attributes["auto_pad"].s.startswith(b"SAME"):
        attributes.pop("ceil_mode", None)
        if "output_padding" in attributes and any(attributes["output_padding"].ints):
            return None
    copy = helper.make_node(node.op_type, node.input, node.output)
    copy.attribute.extend(attributes.values())
    return copy


def inferred_shapes(
    node: Any, inputs: Sequence[Any], opset: int, sample: Sample
) -> dict[str, Shape]:
    """By output, where ONNX can tell. An input is an array, a Relax expression or None."""
    if (node := _as_run(node)) is None:
        return {}
    types, data = {}, {}
    for name, value in zip(node.input, inputs, strict=True):
        if isinstance(value, np.ndarray):
            dtype, shape = dtype_of(value), list(value.shape)
            numbers = [value_at(n, sample) for n in value.flat] if is_symbolic(value) else value
            if not is_symbolic(value) or None not in numbers:
                data[name] = numpy_helper.from_array(np.reshape(numbers, shape).astype(dtype))
        elif is_tensor(value) and value.ty.ndim >= 0:
            sizes = shape_of(value)
            if sizes is None:
                return {}
            dtype, shape = str(value.ty.dtype), [value_at(size, sample) for size in sizes]
            if any(size is not None and size < 0 for size in shape):
                return {}  # The model cannot run at these sizes.
        elif name:
            return {}
        else:
            continue
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        types[name] = helper.make_tensor_type_proto(element, shape)
    version = defs.onnx_opset_version() if node.op_type in _POOLS else opset
    try:
        schema = defs.get_schema(node.op_type, version)
        found = shape_inference.infer_node_outputs(
            schema, node, types, data, opset_imports=[helper.make_opsetid("", version)]
        )
    except (defs.SchemaError, checker.ValidationError, shape_inference.InferenceError):
        return {}
    if node.op_type == "ConvTranspose":
        # Inference stops halfway at an `output_shape` that is smaller than the input.
        rank = len(types[node.input[0]].tensor_type.shape.dim)
        found = {name: ty for name, ty in found.items() if len(ty.tensor_type.shape.dim) == rank}
    return {
        name: [size.dim_value if size.HasField("dim_value") else None for size in tensor.shape.dim]
        for name, each in found.items()
        if (tensor := each.tensor_type).HasField("shape")
    }
