"""The programs whose builds are timed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import padsched
from tvm import te, tirx

from bench.contenders.tvm_pads import padsched_function
from bench.contenders.tvm_stencils import padded_function
from bench.suites import stencils
from bench.suites.pads import Pad


@dataclass(frozen=True)
class Build:
    """A function of one kernel, or of a few."""

    case: str
    symbolic: bool
    function: Callable[[], tirx.PrimFunc]
    group: str = "stencil"


def _image(is_symbolic: bool, dtype: str = "float32") -> te.Tensor:
    sizes = [te.var(name, "int64") for name in "hw"] if is_symbolic else [300, 400]
    return te.placeholder([3, *sizes], dtype, "x")


def _filtered(x: te.Tensor, weights: te.Tensor, mode: str, name: str, combine: Any) -> te.Tensor:
    rows, columns = (int(extent) for extent in weights.shape)
    padded = padsched.ops.pad(x, {1: rows // 2, 2: columns // 2}, mode, name=f"{name}_pad")
    r, s = te.reduce_axis((0, rows), "r"), te.reduce_axis((0, columns), "s")
    return te.compute(
        x.shape, lambda c, i, j: combine(padded[c, i + r, j + s] * weights[r, s], [r, s]), name
    )


def filters(
    windows: Sequence[tuple[int, int]], mode: str, is_symbolic: bool, combine: Any = te.sum
) -> tirx.PrimFunc:
    """One filter after another, each on a pad of its own."""
    x = y = _image(is_symbolic)
    weights = [te.placeholder(window, name=f"w{k}") for k, window in enumerate(windows)]
    for k, taps in enumerate(weights):
        y = _filtered(y, taps, mode, f"filter{k}", combine)
    return te.create_prim_func([x, *weights, y])


def summed_rows() -> tirx.PrimFunc:
    x = te.placeholder((515, 256), "uint32", "x")
    padded = padsched.ops.pad(x, [(35, 9), (-1, 1)], ["symmetric", "constant"], 1)
    k = te.reduce_axis((0, 256), "k")
    sums = te.compute((559,), lambda i: te.sum(padded[i, k], k), "sums")
    both = te.compute((1118,), lambda i: tirx.if_then_else(i < 559, sums[i], sums[1117 - i]))
    return te.create_prim_func([x, both])


def pads_in_a_row(count: int, is_symbolic: bool = False) -> tirx.PrimFunc:
    x = y = _image(is_symbolic)
    for k in range(count):
        y = padsched.ops.pad(y, {1: 1, 2: 1}, "reflect", name=f"pad{k}")
    return te.create_prim_func([x, y])


def blurs_in_a_row(count: int) -> tirx.PrimFunc:
    def blurred(row: te.Tensor, k: int) -> te.Tensor:
        p = padsched.ops.pad(row, 1, "reflect", name=f"pad{k}")
        return te.compute(row.shape, lambda j: p[j] + p[j + 1] + p[j + 2], f"blur{k}")

    x = y = te.placeholder((64,), name="x")
    for k in range(count):
        y = blurred(y, k)
    return te.create_prim_func([x, y])


def kernels() -> Iterator[Build]:
    for stencil in stencils.SUITE.problems:
        assert isinstance(stencil, stencils.Stencil)
        case = f"{stencil.case}, {stencil.mode}"
        yield Build(case, stencil.symbolic, partial(padded_function, stencil))
    cases = [
        ([(5, 5)], "constant"),
        ([(5, 5)], "circular"),
        ([(9, 9)], "reflect"),
        ([(15, 15)], "constant"),
        ([(31, 31)], "symmetric"),
        ([(1, 31)], "reflect"),
        ([(1, 255)], "reflect"),
        ([(255, 1)], "replicate"),
        ([(1, 1023)], "circular"),
        ([(1, 5), (5, 1)], "reflect"),
        ([(1, 25), (25, 1)], "reflect"),
    ]
    for is_symbolic in (False, True):
        for windows, mode in cases:
            shapes = " then ".join(f"{rows}x{columns}" for rows, columns in windows)
            function = partial(filters, windows, mode, is_symbolic)
            yield Build(f"{shapes}, {mode}", is_symbolic, function)
        dilation = partial(filters, [(11, 11)], "replicate", is_symbolic, te.max)
        yield Build("11x11 maximum, replicate", is_symbolic, dilation)
        three_pads = partial(pads_in_a_row, 3, is_symbolic)
        yield Build("3 pads in a row", is_symbolic, three_pads, "other kernel")
    yield Build("pad, 256-wide row sum, concatenation", False, summed_rows, "other kernel")


def _decomposed(name: str, shape: tuple[int, ...], is_symbolic: bool) -> Build:
    pad = Pad(name, shape, ((1, 2),) * 4, "float32", "reflect", is_symbolic)
    function = partial(padsched_function, pad)
    return Build(f"decompose_padding, four {name}", is_symbolic, function, "decompose")


DECOMPOSED = [
    _decomposed("tiny axes", (3, 3, 4, 4), False),
    _decomposed("huge axes", (16, 64, 4096, 4096), False),
    _decomposed("axes", (3, 3, 4, 4), True),
]
# What makes each from a number of stages, and that number.
LONG_FUNCTIONS = {"pads and blurs": (blurs_in_a_row, 500), "pads in a row": (pads_in_a_row, 90)}
