"""Imports a torch program with its pads kept as pads."""

from typing import Any

from tvm import IRModule


def from_exported_program(
    exported_program: Any, *, run_ep_decomposition: bool = True, **options: Any
) -> IRModule:
    """TVM's `from_exported_program`, with the same options, but each pad is one `relax.nn.pad`.

    TVM's own importer lets torch break pads into gathers and scatters first, and then cannot
    import a replicate or circular pad of a dynamic size.
    """
    import torch
    from tvm.relax.frontend.torch import from_exported_program as import_program

    tensors = [*exported_program.state_dict.values(), *exported_program.constants.values()]
    # torch cannot decompose a program with sparse tensors.
    is_dense = all(getattr(t, "layout", torch.strided) == torch.strided for t in tensors)
    if run_ep_decomposition and is_dense:
        table: Any = torch.export.default_decompositions()
        table.pop(torch.ops.aten.pad.default)
        exported_program = exported_program.run_decompositions(table)
    return import_program(exported_program, run_ep_decomposition=False, **options)
