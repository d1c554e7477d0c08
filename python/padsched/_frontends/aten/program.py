"""Imports a torch program with its pads kept as pads."""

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
