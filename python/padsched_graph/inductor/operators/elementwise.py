"""Arithmetic and functions of single elements. As in Inductor, 16-bit floats compute in float32."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from padsched_graph.aten.nodes import example_of, is_plain, name_of
from padsched_graph.aten.torch_version import formula_of, real_tensors
from padsched_graph.inductor.writer import FLOATS, Value, broadcast, require, step, wide

Spell = Callable[[Any], Value]
# Their vector forms are for float32.
FUNCTIONS = ("exp", "log", "tanh", "erf", "sin", "cos")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def is_constant(node: Any) -> bool:
    is_full = name_of(node) == "full.default" and is_plain(node)
    return is_full and isinstance(node.args[1], int | float) and example_of(node).dtype in FLOATS


def constant(value: Any, shape: Any, dtype: Any) -> Value:
    """torch wraps or refuses an integer that its type cannot hold."""
    if dtype.is_floating_point:
        with real_tensors():
            value = torch.tensor(value, dtype=torch.float64).to(dtype).item()
    else:
        limits = range(2) if dtype == torch.bool else _range_of(dtype)
        is_whole = isinstance(value, int) or value.is_integer()
        require(is_whole and int(value) in limits, f"its type cannot hold {value}")
        value = int(value)
    return step("constant", [], shape, dtype, value=value)


def _range_of(dtype: Any) -> range:
    return range(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1)


def cast(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else step("cast", [x], x.shape, dtype)


def apply(name: str, *operands: Value) -> Value:
    """The last operand has the type of the result, unless that is a comparison's."""
    dtype = torch.bool if name in _COMPARISONS else operands[-1].dtype
    return step(name, operands, operands[0].shape, dtype)


def _operands(spell: Spell, node: Any, arguments: Any, dtype: Any = None) -> list[Value]:
    shape, dtype = example_of(node).shape, wide(dtype or example_of(node).dtype)

    def operand(argument: Any) -> Value:
        given = example_of(argument)
        if isinstance(given, torch.Tensor):
            return cast(broadcast(spell(argument), shape), dtype)
        if isinstance(given, torch.SymInt):
            formula = sympy.sympify(formula_of(given))
            return cast(step("position", [], shape, torch.int64, formula=formula), dtype)
        require(isinstance(given, int | float), "a number in it is known only in the call")
        return constant(given, shape, dtype)

    return list(map(operand, arguments))


def _plain(name: str, spell: Spell, node: Any, *arguments: Any) -> Value:
    dtype = wide(example_of(node).dtype)
    require(name not in FUNCTIONS or dtype == torch.float32, f"`{name}` is slow in {dtype}")
    require(name not in ("div", "sqrt") or dtype.is_floating_point, "it rounds to integers")
    is_logic = name in ("and", "or", "not")
    is_mixed = is_logic and any(example_of(each).dtype != torch.bool for each in arguments)
    require(
        is_logic == (dtype == torch.bool) and not is_mixed,
        "it computes on the bits of its operands",
    )
    require(name not in ("abs", "neg") or dtype.is_floating_point, "it may overflow")
    return apply(name, *_operands(spell, node, arguments))


def _sum(name: str, spell: Spell, node: Any, a: Any, b: Any, alpha: Any) -> Value:
    require(example_of(node).dtype != torch.bool, "it computes on the bits of its operands")
    first, second, factor = _operands(spell, node, (a, b, alpha))
    return apply(name, first, second if alpha == 1 else apply("mul", second, factor))


def _multiply_add(spell: Spell, node: Any, *arguments: Any) -> Value:
    a, b, c = _operands(spell, node, arguments)
    return apply("add", apply("mul", a, b), c)


def _power(spell: Spell, node: Any, x: Any, exponent: Any) -> Value:
    require(example_of(node).dtype in FLOATS, "it is a power of integers")
    base, power, one = _operands(spell, node, (x, exponent, 1))
    if exponent in (2, 3):
        square = apply("mul", base, base)
        return square if exponent == 2 else apply("mul", square, base)
    if exponent in (0.5, -0.5, -1):
        root = base if exponent == -1 else apply("sqrt", base)
        return root if exponent > 0 else apply("div", one, root)
    require(base.dtype == torch.float32, f"`pow` is slow in {base.dtype}")
    return apply("pow", base, power)


def _sigmoid(spell: Spell, node: Any, x: Any) -> Value:
    """By torch's formula, which reaches zero sooner than the true value does."""
    own, one = _operands(spell, node, (x, 1))
    require(own.dtype == torch.float32, f"`sigmoid` is slow in {own.dtype}")
    return apply("div", one, apply("add", apply("exp", apply("neg", own)), one))


def _comparison(name: str, spell: Spell, node: Any, a: Any, b: Any) -> Value:
    given = [example_of(a), example_of(b)]
    require(all(isinstance(x, torch.Tensor | int | float) for x in given), "it compares a size")
    dtype = torch.result_type(*given)
    # torch rounds both to 16 bits first, which a region leaves out.
    require(dtype == wide(dtype) and dtype != torch.bool, f"it compares values of {dtype}")
    return apply(name, *_operands(spell, node, (a, b), dtype))


def _where(spell: Spell, node: Any, test: Any, a: Any, b: Any) -> Value:
    return apply(
        "where", *_operands(spell, node, [test], torch.bool), *_operands(spell, node, (a, b))
    )


def _convert(spell: Spell, node: Any, x: Any, dtype: Any) -> Value:
    is_exact = dtype in FLOATS or example_of(x).dtype not in FLOATS
    require(is_exact and dtype != torch.bool, "it rounds to integers")
    return cast(spell(x), dtype)


def _full(spell: Spell, node: Any, _: Any, value: Any, *options: Any) -> Value:
    require(is_constant(node), "it is no constant of floats")
    return constant(value, example_of(node).shape, example_of(node).dtype)


def _both(name: str, spelling: Any) -> dict[str, Any]:
    return {f"{name}.Tensor": spelling, f"{name}.Scalar": spelling}


SPELLINGS: dict[str, Callable[..., Value]] = {
    **_both("add", partial(_sum, "add")),
    **_both("sub", partial(_sum, "sub")),
    **_both("mul", partial(_plain, "mul")),
    **_both("div", partial(_plain, "div")),
    **{
        key: f
        for name in _COMPARISONS
        for key, f in _both(name, partial(_comparison, name)).items()
    },
    **{f"{name}.default": partial(_plain, name) for name in (*FUNCTIONS, "abs", "neg", "sqrt")},
    **dict.fromkeys(
        ("maximum.default", "clamp_min.default", "clamp_min.Tensor"), partial(_plain, "max")
    ),
    **dict.fromkeys(
        ("minimum.default", "clamp_max.default", "clamp_max.Tensor"), partial(_plain, "min")
    ),
    **dict.fromkeys(("logical_and.default", "bitwise_and.Tensor"), partial(_plain, "and")),
    **dict.fromkeys(("logical_or.default", "bitwise_or.Tensor"), partial(_plain, "or")),
    **dict.fromkeys(("logical_not.default", "bitwise_not.default"), partial(_plain, "not")),
    "convert_element_type.default": _convert,
    "fma.default": _multiply_add,
    "full.default": _full,
    "pow.Tensor_Scalar": _power,
    "reciprocal.default": partial(_power, exponent=-1),
    "relu.default": lambda spell, node, x: _plain("max", spell, node, x, 0),
    "rsqrt.default": partial(_power, exponent=-0.5),
    "sigmoid.default": _sigmoid,
    "where.self": _where,
}
