"""A pad and its gradient in plain TE. With them, a fault of `padsched.ops` is not a baseline's."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any

import tvm
from tvm import te, tirx


def _source(i: Any, size: Any, mode: str) -> Any:
    """Where position `i` reads, counted from the start of the unpadded axis."""
    if mode == "constant":
        return i
    if mode == "replicate":
        return tirx.max(tirx.min(i, size - 1), 0)
    if mode == "circular":
        return i % size
    if mode == "symmetric":
        return tirx.min(i % (2 * size), 2 * size - 1 - i % (2 * size))
    period = tirx.max(2 * size - 2, 1)
    return tirx.min(i % period, period - i % period)


def _cropped(width: Any) -> int:
    return max(-width, 0) if isinstance(width, int) else 0


def _is_zero(pair: Sequence[Any]) -> bool:
    return all(isinstance(width, int) and width == 0 for width in pair)


def _odd_along(x: te.Tensor, axis: int, pair: Sequence[int], mode: str, name: str) -> te.Tensor:
    size, (before, after) = x.shape[axis], pair

    def element(*at: Any) -> Any:
        i = at[axis] - before
        mirrored, end = (
            x(*at[:axis], _source(i, size, each), *at[axis + 1 :]) for each in (mode, "replicate")
        )
        return tirx.if_then_else(tirx.all(i >= 0, i < size), end, end + end - mirrored)

    shape = [*x.shape[:axis], size + before + after, *x.shape[axis + 1 :]]
    return te.compute(shape, element, name)


def pad(
    x: te.Tensor, widths: Sequence[Any], mode: str, fill: Any, name: str, reflect_type: str = "even"
) -> te.Tensor:
    if reflect_type == "odd":
        for axis, pair in enumerate(widths):
            x = _odd_along(x, axis, pair, mode, f"{name}_{axis}")
        return x

    def element(*at: Any) -> Any:
        indices, inside = [], []
        for i, size, (before, after) in zip(at, x.shape, widths, strict=True):
            if _is_zero((before, after)):
                indices.append(i)
                continue
            start = _cropped(before)
            i, size = i - before - start, size - start - _cropped(after)
            indices.append(start + _source(i, size, mode))
            inside += [i >= 0, i < size]
        if mode != "constant" or not inside:
            return x(*indices)
        value = tirx.const(fill, x.dtype) if isinstance(fill, int | float) else fill
        return tirx.if_then_else(tirx.all(*inside), x(*indices), value)

    simplify = tvm.sym.Analyzer().simplify
    shape = [simplify(size + a + b) for size, (a, b) in zip(x.shape, widths, strict=True)]
    return te.compute(shape, element, name)


def pad_grad(dy: te.Tensor, widths: Sequence[Any], mode: str, name: str) -> te.Tensor:
    simplify = tvm.sym.Analyzer().simplify
    shape = [simplify(size - a - b) for size, (a, b) in zip(dy.shape, widths, strict=True)]

    def readers(i: Any, size: Any, before: int, after: int) -> list[tuple[Any, Any]]:
        """Each position of `dy` that may have read `i`, and whether it did."""
        edge = [*(tirx.const(-n - 1, size.ty.dtype) for n in range(before))]
        edge += [size + n for n in range(after)]
        tests = [(j + before, tirx.EQ(_source(j, size, mode), i)) for j in edge]
        return [(i + before, tirx.const(True, "bool")), *(tests if mode != "constant" else ())]

    def element(*at: Any) -> Any:
        axes = [readers(i, size, *pair) for i, size, pair in zip(at, shape, widths, strict=True)]
        nothing = tirx.const(-0.0 if "float" in str(dy.dtype) else 0, dy.dtype)
        terms = [
            tirx.Select(tirx.all(*(did for _, did in term)), dy(*(j for j, _ in term)), nothing)
            for term in product(*axes)
        ]
        return reduce(tirx.Add, terms)

    return te.compute(shape, element, name)
