"""The kernels of `bench.kernels` in TVM."""

from collections.abc import Callable
from itertools import count
from typing import Any

import padsched
from tvm import te, tirx

from bench.contenders.tvm_common import TARGET, compile_measured, compile_program
from bench.kernels import zoomed
from bench.spec import Program
from bench.suites.kernels import Kernel


class _Te:
    def __init__(self) -> None:
        self._names = (f"stage{number}" for number in count())

    def extend(self, image: te.Tensor, mode: str, rows: int, columns: int) -> Any:
        padded = padsched.ops.pad(image, {1: rows, 2: columns}, mode, name=next(self._names))
        return lambda c, y, x: padded(c, y + rows, x + columns)

    def define(self, like: te.Tensor, value: Callable[..., Any], zoom: float = 1) -> te.Tensor:
        channels, *sizes = like.shape
        return te.compute([channels, *(zoomed(n, zoom) for n in sizes)], value, next(self._names))

    def call(self, name: str, *operands: Any) -> Any:
        return getattr(tirx, {"select": "Select"}.get(name, name))(*operands)

    def total(self, count: int, term: Callable[[Any], Any]) -> Any:
        counter = te.reduce_axis((0, count), "k")
        return te.sum(term(counter), counter)


def function_of(kernel: Kernel) -> tirx.PrimFunc:
    channels, *sizes = kernel.shape
    x = te.placeholder([channels, *(map(te.var, "hw") if kernel.symbolic else sizes)], name="x")
    return te.create_prim_func([x, kernel.apply(_Te(), x)])


def optimized(kernel: Kernel, threads: int) -> dict[str, Program]:
    return {"": compile_measured(lambda: padsched.optimize(function_of(kernel), TARGET))}


def unscheduled(kernel: Kernel, threads: int) -> dict[str, Program]:
    return {"": compile_program(function_of(kernel))}
