"""Lowers relu, maxima, minima and max pools so that NaN goes through, as in torch.

An imported model has TVM's own operators for them, so that their gradients and layout rules apply.
"""

from collections.abc import Callable
from functools import partial
from math import isnan
from typing import Any

from tvm import IRModule, relax, tirx
from tvm.ir import GenericConst
from tvm.relax.expr_functor import mutator

from padsched.relax._graph import op_name, relax_functions, shape_of
from padsched.relax._layers.extremes import Window, elementwise, extreme, max_pool
from padsched.relax._rewriter import ValueRewriter

# The attribute of a function that asks for this.
KEEPS_NAN = "padsched.keeps_nan"


def _bounded(builder: relax.BlockBuilder, name: str, x: Any, bound: float, is_max: bool) -> Any:
    limit = tirx.const(bound, x.ty.dtype)

    def element(value: Any) -> Any:
        return tirx.Select(value < limit if is_max else value > limit, limit, value)

    return elementwise(builder, name, element, x)


def _relu(builder: relax.BlockBuilder, call: relax.Call) -> Any:
    return _bounded(builder, "relu", call.args[0], 0.0, is_max=True)


def _pairwise(is_max: bool, builder: relax.BlockBuilder, call: relax.Call) -> Any:
    (a, b), name = call.args, "maximum" if is_max else "minimum"
    is_number = isinstance(b, GenericConst) and b.ty.ndim == 0
    if is_number and not isnan(bound := float(b.value.numpy())):
        return _bounded(builder, name, a, bound, is_max)
    return elementwise(builder, name, partial(extreme, is_max=is_max), a, b, like=call)


def _max_pool(letters: str, builder: relax.BlockBuilder, call: relax.Call) -> Any:
    attrs, rank = call.attrs, len(letters)
    # The importer spells rounding up as padding. Any other pool is the user's own.
    if (
        attrs.ceil_mode
        or attrs.layout != attrs.out_layout
        or set(letters.lower()) & set(attrs.layout)
    ):
        return None
    axes = [letter for letter in attrs.layout if letter.isalpha()]
    parts = zip(letters, attrs.pool_size, attrs.strides, attrs.dilation, strict=True)
    windows = {axes.index(letter): Window(*map(int, window)) for letter, *window in parts}
    padding = list(map(int, attrs.padding))
    widths = list(zip(padding[:rank], padding[rank:], strict=True))
    return max_pool(builder, call.args[0], windows, widths, like=call)


_LOWERINGS: dict[str, Callable[[relax.BlockBuilder, relax.Call], Any]] = {
    "relax.nn.relu": _relu,
    "relax.maximum": partial(_pairwise, True),
    "relax.minimum": partial(_pairwise, False),
    **{f"relax.nn.max_pool{len(axes)}d": partial(_max_pool, axes) for axes in ("W", "HW", "DHW")},
}


@mutator
class _Lowering(ValueRewriter):
    def visit_function_(self, function: relax.Function) -> Any:
        return super().visit_function_(function) if KEEPS_NAN in function.attrs else function

    def rewritten(self, var: relax.Var, value: Any) -> Any:
        lower = _LOWERINGS.get(op_name(value) or "")
        if lower is None or "float" not in str(value.ty.dtype) or shape_of(value) is None:
            return None
        return lower(self.builder_, value)


def keep_nan(mod: IRModule) -> IRModule:
    is_asked = any(KEEPS_NAN in function.attrs for _, function in relax_functions(mod))
    return _Lowering(mod).run() if is_asked else mod
