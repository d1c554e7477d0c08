"""The kernels of `bench.kernels` in Halide, under a few schedules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import halide as hl

from bench.contenders.halide_common import BOUNDARIES, TARGET, compile_program, declare
from bench.kernels import zoomed
from bench.spec import Program
from bench.suites.kernels import Kernel

_STRIP_ROWS = 32
_X, _Y, _C = (hl.Var(name) for name in "xyc")


@dataclass(frozen=True)
class _Image:
    func: Any
    rows: Any
    columns: Any

    def __call__(self, c: Any, y: Any, x: Any) -> Any:
        return self.func[x, y, c]


class _Halide:
    def __init__(self) -> None:
        self.stages: list[hl.Func] = []

    def extend(self, image: _Image, mode: str, rows: int, columns: int) -> _Image:
        sizes = ((columns, image.columns), (rows, image.rows), (0, None))
        bounds = [hl.Range(0, size) if reach else hl.Range() for reach, size in sizes]
        if mode == "constant":
            wide = hl.BoundaryConditions.constant_exterior(image.func, hl.f32(0), bounds)
        else:
            wide = BOUNDARIES[mode](image.func, bounds)
        return _Image(wide, image.rows, image.columns)

    def define(self, like: _Image, value: Callable[..., Any], zoom: float = 1) -> _Image:
        self.stages.append(hl.Func())
        self.stages[-1][_X, _Y, _C] = value(_C, _Y, _X)
        return _Image(self.stages[-1], zoomed(like.rows, zoom), zoomed(like.columns, zoom))

    def call(self, name: str, *operands: Any) -> Any:
        return getattr(hl, name)(*(hl.f32(o) if isinstance(o, float) else o for o in operands))

    def total(self, count: int, term: Callable[[Any], Any]) -> Any:
        return hl.sum(term(hl.RDom([hl.Range(0, count)]).x))


def _compile(problem: Kernel, threads: int, vectors: int, by_phase: bool) -> Program:
    source, library = hl.ImageParam(hl.Float(32), 3, "source"), _Halide()
    free = (1, 2) if problem.symbolic else ()
    declare(source, problem.shape, free)
    sizes = (source.dim(1).extent(), source.dim(0).extent())
    out = problem.apply(library, _Image(source, *sizes)).func
    declare(out.output_buffer(), problem.output_shape, free)
    lanes = vectors * TARGET.natural_vector_size(hl.Float(32))
    strip, column, row = (hl.Var(name) for name in ("strip", "column", "row"))
    exact = hl.TailStrategy.GuardWithIf
    out.split(_Y, strip, _Y, _STRIP_ROWS, exact)
    if by_phase:
        out.tile(_X, _Y, column, row, 2, 2, exact).unroll(column).unroll(row)
    out.vectorize(_X, lanes)
    if threads > 1:
        out.parallel(strip)
    for stage in library.stages[:-1]:
        # Under a circular pad, the first strip would need every row.
        stage.compute_root().vectorize(_X, lanes)
        if threads > 1:
            stage.parallel(_Y, _STRIP_ROWS, exact)
    return compile_program(out, [source])


def kernel(problem: Kernel, threads: int) -> dict[str, Program]:
    return {
        "1 vector": _compile(problem, threads, 1, False),
        "2 vectors": _compile(problem, threads, 2, False),
        "2x2 phases": _compile(problem, threads, 1, True),
    }
