"""Imports an ONNX model with its pads kept as pads."""

from typing import Any

from tvm import IRModule


def from_onnx(
    model: Any,
    shape_dict: dict[str, list[Any]] | None = None,
    dtype_dict: str | dict[str, str] | None = "float32",
    opset: int | None = None,
    keep_params_in_input: bool = False,
    sanitize_input_names: bool = True,
) -> IRModule:
    """TVM's `from_onnx`, with the same options, but padsched converts each Pad and `auto_pad`.

    A Pad's operands may be constants, be computed from shapes, or be inputs of the model.

    Each error names its node. It is a `ValueError` if the node is not well formed or TVM gives it
    another shape than ONNX does, and a `NotImplementedError` if TVM cannot convert it.
    """
    import onnx

    from padsched._frontends.onnx.graph import Importer

    if not isinstance(model, onnx.ModelProto):
        raise TypeError(f"expected a model from `onnx.load`, got {type(model).__name__}")
    versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    importer = Importer(shape_dict, dtype_dict, keep_params_in_input, sanitize_input_names)
    return importer.run(model.graph, opset or next(versions, 1))
