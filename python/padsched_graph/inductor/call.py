"""The operator that stands for a region, and the code that Inductor makes of it and of a cut."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch

from padsched_graph.cut import operators
from padsched_graph.inductor import inductor_version
from padsched_graph.inductor.libraries import kernel_for
from padsched_graph.inductor.program import Program, evaluate

torch.library.define(
    "padsched::region", "(str program, Tensor[] inputs, SymInt[] numbers) -> Tensor"
)
REGION = torch.ops.padsched.region.default


@torch.library.register_fake(REGION)  # type: ignore[untyped-decorator]
def _output(text: str, inputs: Sequence[Any], numbers: Sequence[Any]) -> Any:
    program = Program.parse(text)
    sizes = program.sizes([x.shape for x in inputs], numbers)
    functions = {"n": sizes.__getitem__, "Min": torch.sym_min, "Max": torch.sym_max}
    shape = [evaluate(size, functions, int) for size in program.steps[-1].shape]
    dtype = getattr(torch, program.steps[-1].dtype)
    return torch.empty_permuted(shape, program.order, dtype=dtype, device="cpu")


@torch.library.impl("padsched::region", "cpu")  # type: ignore[untyped-decorator]
def _run(text: str, inputs: Sequence[Any], numbers: Sequence[Any]) -> Any:
    """For the tools that run a graph as it is. Inductor's own code calls the kernel directly."""
    program, result = Program.parse(text), _output(text, inputs, numbers)
    pairs = zip(inputs, program.inputs, strict=True)
    tensors = [x.permute(step.details["order"]).contiguous() for x, step in pairs]
    kernel_for(text)(*tensors, *numbers, result.permute(program.order))
    return result


@inductor_version.lowers(REGION)  # type: ignore[untyped-decorator]
def _lower(text: str, inputs: Sequence[Any], numbers: Sequence[Any]) -> Any:
    program, name = (
        Program.parse(text),
        "padsched_" + hashlib.sha256(text.encode()).hexdigest()[:12],
    )
    definition = f"from {kernel_for.__module__} import kernel_for\n{name} = kernel_for({text!r})"
    tensors = [(x, step.details["order"]) for x, step in zip(inputs, program.inputs, strict=True)]
    result = inductor_version.example_being_lowered()
    return inductor_version.direct_call(name, definition, tensors, numbers, result, program.order)


inductor_version.lower_in_place(operators.RIM, operators.RIM_IN_PLACE)
inductor_version.lower_in_one_layout(operators.GRADIENTS)
