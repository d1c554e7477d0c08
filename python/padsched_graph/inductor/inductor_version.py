"""What the back end uses of Inductor and Dynamo beyond torch's documented API.

Importing this module probes it all, and no other spells any of it.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch

from padsched_graph.aten.torch_version import formula_of, require

NEEDS = {
    "torch": "_TorchCompileInductorWrapper",
    "torch._C._nn": "pad",
    "torch._functorch.config": "enable_autograd_cache patch",
    "torch._inductor": "compile config",
    "torch._inductor.compile_fx": "compile_fx compile_fx_inner",
    "torch._inductor.cpp_builder": "get_cpp_compiler",
    "torch._inductor.custom_graph_pass": "CustomGraphPass",
    "torch._inductor.decomposition": "select_decomp_table",
    "torch._inductor.exc": "InvalidCxxCompiler",
    "torch._inductor.ir": "ExternKernelOut FixedLayout FlexibleLayout PermuteView TensorBox",
    "torch._inductor.ir:ExternKernel": (
        "codegen_args realize_input require_exact_strides require_stride_order"
    ),
    "torch._inductor.lowering": "clone fallback_handler register_lowering",
    "torch._inductor.pattern_matcher": "CallFunctionVarArgs Match fwd_only",
    "torch._inductor.runtime.cache_dir_utils": "cache_dir",
    "torch._inductor.virtualized:V": "set_fake_mode",
    "torch._subclasses": "FakeTensor",
    "torch.fx.experimental.proxy_tensor": "make_fx",
    "torch:ops.aten": "_unsafe_index",
}
require(NEEDS)

_inductor = torch._inductor
config = _inductor.config
CustomGraphPass = _inductor.custom_graph_pass.CustomGraphPass
FakeTensor = torch._subclasses.FakeTensor
InvalidCxxCompiler = _inductor.exc.InvalidCxxCompiler
cache_dir = _inductor.runtime.cache_dir_utils.cache_dir
compile_aten_graph = _inductor.compile_fx.compile_fx_inner
compile_dynamo_graph = _inductor.compile_fx.compile_fx
compile_alone = _inductor.compile
cpp_compiler = _inductor.cpp_builder.get_cpp_compiler
decompositions = _inductor.decomposition.select_decomp_table
make_fx = torch.fx.experimental.proxy_tensor.make_fx
unchecked_index = torch.ops.aten._unsafe_index

# What a call of `F.pad` is in a graph from Dynamo.
PAD_FUNCTIONS = (torch._C._nn.pad, torch.nn.functional.pad)


def settings_of(mode: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Inductor checks them as it does for its own back end."""
    return dict(torch._TorchCompileInductorWrapper(mode, dict(options), None).config)


def without_graph_cache() -> AbstractContextManager[None]:
    """Inductor's compiled code is still reused, but each graph is traced and rewritten."""
    context: AbstractContextManager[None] = torch._functorch.config.patch(
        enable_autograd_cache=False
    )
    return context


def replace_by_trace(node: Any, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
    """Puts what `function` does with `arguments` in the place of `node`, decomposed as usual."""
    matcher = _inductor.pattern_matcher
    match = matcher.CallFunctionVarArgs(node.target).match(node)
    with _inductor.virtualized.V.set_fake_mode(node.meta["val"].fake_mode):
        match.replace_by_example(function, list(arguments), run_functional_passes=False)


class _DirectCall(_inductor.ir.ExternKernelOut):  # type: ignore[misc, name-defined]
    """The dispatcher would take several microseconds, which is all that a small kernel takes."""

    definition: str

    def codegen(self, wrapper: Any) -> None:
        wrapper.add_import_once(self.definition)
        arguments = [*self.codegen_args(), self.codegen_reference()]
        wrapper.writeline(f"{self.python_kernel_name}({', '.join(arguments)})")


def _in_memory_order(x: Any, order: Sequence[int]) -> Any:
    ir = _inductor.ir
    strides = ir.FlexibleLayout.fill_ordered(x.get_size(), order[::-1])
    x = ir.ExternKernel.require_exact_strides(ir.ExternKernel.realize_input(x), strides)
    if list(order) == sorted(order):
        return x
    return ir.ExternKernel.realize_input(ir.PermuteView.create(x, list(order)))


def direct_call(
    name: str,
    definition: str,
    inputs: Sequence[tuple[Any, Sequence[int]]],
    numbers: Sequence[Any],
    result: Any,
    order: Sequence[int],
) -> Any:
    """Inductor's value for a call of `name`, which the lines of `definition` bind.

    It gets each tensor with its axes in the given order and contiguous, then the numbers, and then
    the output, which Inductor allocates like `result`.
    """
    ir = _inductor.ir
    shape = [formula_of(result.shape[axis]) for axis in order]
    layout = ir.FixedLayout(result.device, result.dtype, [*map(ir.sympy.sympify, shape)])
    tensors = [_in_memory_order(*each) for each in inputs]
    call = _DirectCall(layout, tensors, list(numbers), python_kernel_name=name)
    call.definition = definition
    output = ir.TensorBox.create(call)
    if list(order) == sorted(order):
        return output
    back = [list(order).index(axis) for axis in range(len(order))]
    return ir.TensorBox(ir.PermuteView.create(output.data, back))


def lowers(operator: Any) -> Any:
    """A decorator, for Inductor's lowering of an operator of our own."""
    return _inductor.lowering.register_lowering(operator, type_promotion_kind=None)


def lower_in_place(pure: Any, in_place: Any) -> None:
    """Has `in_place` change the first tensor, if nothing else needs that."""
    lowering = _inductor.lowering

    def lower(first: Any, *rest: Any) -> Any:
        node = _inductor.virtualized.V.graph.current_node.args[0]
        while len(node.users) == 1 and node.target in (
            operator.getitem,
            torch.ops.aten.slice.Tensor,
        ):
            node = node.args[0]
        # A view's base is changed too, and an input of the graph is not ours to change.
        if len(node.users) > 1 or node.op != "call_function":
            first = lowering.clone(first)
        first.realize()
        lowering.fallback_handler(in_place, add_to_fallback_set=False)(first, *rest)
        return first

    lowers(pure)(lower)


def _has_channels_last(x: Any) -> bool:
    if x is None or len(x.get_size()) < 4 or not (strides := x.maybe_get_stride()):
        return False
    return bool(strides[1] == 1 and x.get_size()[1] != 1 and strides[-1] != 1)


def lower_in_one_layout(gradients: Any) -> None:
    """As torch's library does, it takes channels last if the weight or the input has them."""
    kernel = _inductor.ir.ExternKernel

    def lower(dy: Any, weight: Any, x: Any, *rest: Any) -> Any:
        is_last, rank = rest[-1] or any(map(_has_channels_last, (weight, x))), len(dy.get_size())
        # The rank of each axis's stride.
        order = (
            [rank - 1, 0, *range(rank - 2, 0, -1)] if is_last and rank > 3 else range(rank)[::-1]
        )
        dy, weight = (kernel.require_stride_order(each, list(order)) for each in (dy, weight))
        if x is not None and not x.maybe_get_stride():
            x = kernel.require_stride_order(x, list(order))
        call = _inductor.lowering.fallback_handler(gradients, add_to_fallback_set=False)
        return call(dy, weight, x, *rest[:-1], is_last)

    lowers(gradients)(lower)


def example_being_lowered() -> Any:
    return _inductor.virtualized.V.graph.current_node.meta["val"]
