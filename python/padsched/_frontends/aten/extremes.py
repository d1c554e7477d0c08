"""Converts the maxima and minima along axes, in which TVM's importer would lose a NaN."""

from functools import partial
from math import isfinite
from typing import Any

from padsched_graph.aten.nodes import Conversions
from tvm import relax

from padsched.relax._layers import extremes


def _axes(x: Any, given: Any) -> list[int]:
    """None and an empty list stand for all."""
    axes = [given] if isinstance(given, int) else given or range(x.ty.ndim)
    return [axis % x.ty.ndim for axis in axes]


def _values(
    is_max: bool,
    builder: relax.BlockBuilder,
    node: Any,
    x: Any,
    dim: Any = None,
    keeps: bool = False,
) -> Any:
    return extremes.reduced(builder, x, _axes(x, dim), keeps, is_max) if x.ty.ndim else x


def _values_and_positions(
    is_max: bool, builder: relax.BlockBuilder, node: Any, x: Any, dim: Any, keeps: bool
) -> Any:
    if x.ty.ndim == 0:
        return relax.Tuple([x, relax.const(0, "int64")])
    found = _values(is_max, builder, node, x, dim, keeps)
    return relax.Tuple([found, extremes.positions(builder, x, found, _axes(x, dim), keeps)])


def _positions(*arguments: Any) -> Any:
    return _values_and_positions(*arguments)[1]


def _norm(
    builder: relax.BlockBuilder, node: Any, x: Any, order: float, dim: Any, keeps: bool, dtype: Any
) -> Any:
    if isfinite(order) or dtype is not None:
        return None
    return _values(order > 0, builder, node, builder.emit(relax.op.abs(x)), dim, keeps)


CONVERSIONS: Conversions = {
    "linalg_vector_norm.default": _norm,
    **{
        name.format(kind): partial(convert, kind == "max")
        for kind in ("max", "min")
        for name, convert in (
            ("{}.default", _values),
            ("a{}.default", _values),
            ("{}.dim", _values_and_positions),
            ("arg{}.default", _positions),
        )
    },
}
