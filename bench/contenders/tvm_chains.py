"""A chain of filters in TVM, with a stage for each pad, each pass of a blur and each formula."""

from itertools import count
from typing import Any

import padsched
from tvm import te, tirx

from bench.contenders.tvm_common import TARGET, compile_measured, compile_program
from bench.spec import Program
from bench.suites.chains import REACH, WEIGHTS, Chain


def function_of(chain: Chain) -> tirx.PrimFunc:
    names = (f"stage{number}" for number in count())

    def along(image: te.Tensor, axis: int) -> te.Tensor:
        padded = padsched.ops.pad(image, {axis: REACH}, chain.mode, name=next(names))

        def element(c: Any, i: Any, j: Any) -> Any:
            places = ((i + k, j) if axis == 1 else (i, j + k) for k in range(len(WEIGHTS)))
            first, *rest = (padded(c, *at) * w for at, w in zip(places, WEIGHTS, strict=True))
            return sum(rest, first)

        return te.compute(image.shape, element, next(names))

    def each(formula: Any, *images: te.Tensor) -> te.Tensor:
        return te.compute(x.shape, lambda *at: formula(*(i(*at) for i in images)), next(names))

    channels, *sizes = chain.shape
    x = te.placeholder([channels, *(map(te.var, "hw") if chain.symbolic else sizes)], name="x")
    return te.create_prim_func([x, chain.apply(x, lambda image: along(along(image, 2), 1), each)])


def optimized(chain: Chain, threads: int) -> dict[str, Program]:
    return {"": compile_measured(lambda: padsched.optimize(function_of(chain), TARGET))}


def unscheduled(chain: Chain, threads: int) -> dict[str, Program]:
    return {"": compile_program(function_of(chain))}
