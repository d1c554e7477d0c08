"""Imports models with their pads kept as pads. A framework is loaded at the first call."""

from typing import Any

from tvm import IRModule


def from_exported_program(
    exported_program: Any, *, run_ep_decomposition: bool = True, **options: Any
) -> IRModule:
    """TVM's `from_exported_program`, with the same options, but each pad is one call.

    TVM's own importer lets torch break pads into gathers and scatters first, and then cannot
    import a replicate or circular pad of a dynamic size. Here the widths may depend on sizes too.

    Raises `NotImplementedError`, with their names, for operators that have no conversion, and
    `ValueError`, naming the node, if TVM gives a value another shape than torch does.
    """
    from padsched._frontends.aten.importer import Importer, decomposed

    program = decomposed(exported_program) if run_ep_decomposition else exported_program
    return Importer(options.pop("custom_convert_map", None) or {}).run(program, **options)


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
