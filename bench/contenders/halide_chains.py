"""A chain of filters in Halide, fused under a few schedules."""

from typing import Any

import halide as hl

from bench.contenders.halide_common import BOUNDARIES, TARGET, compile_program, declare
from bench.spec import Program
from bench.suites.chains import REACH, WEIGHTS, Chain

_STRIP_ROWS = 64


def _compile(problem: Chain, threads: int, placing: str, vectors: int) -> Program:
    x, y, c, strip = (hl.Var(name) for name in ("x", "y", "c", "strip"))
    source = hl.ImageParam(hl.Float(32), 3, "source")
    free = (1, 2) if problem.symbolic else ()
    declare(source, problem.shape, free)
    bounds = [hl.Range(0, source.dim(0).extent()), hl.Range(0, source.dim(1).extent()), hl.Range()]
    first_passes: list[hl.Func] = []

    def defined(value: hl.Expr) -> hl.Func:
        func = hl.Func()
        func[x, y, c] = value
        return func

    def weighted(taps: list[hl.Expr]) -> hl.Func:
        first, *rest = (tap * hl.f32(weight) for tap, weight in zip(taps, WEIGHTS, strict=True))
        return defined(sum(rest, first))

    def blur(image: hl.Func) -> hl.Func:
        offsets = range(-REACH, REACH + 1)
        first_passes.append(weighted([image[x + k, y, c] for k in offsets]))
        return weighted([first_passes[-1][x, y + k, c] for k in offsets])

    def each(formula: Any, *images: hl.Func) -> hl.Func:
        return defined(formula(*(image[x, y, c] for image in images)))

    out = problem.apply(BOUNDARIES[problem.mode](source, bounds), blur, each)
    declare(out.output_buffer(), problem.shape, free)
    lanes = vectors * TARGET.natural_vector_size(hl.Float(32))
    out.split(y, strip, y, _STRIP_ROWS).vectorize(x, lanes)
    if threads > 1:
        out.parallel(strip)
    for func in first_passes:
        func.store_at(out, strip).compute_at(out, y if placing == "sliding" else strip)
        func.vectorize(x, lanes)
    return compile_program(out, [source])


def chain(problem: Chain, threads: int) -> dict[str, Program]:
    """The first pass of each blur goes through a buffer: of a strip, or of a few sliding rows."""
    return {
        f"{placing}, {vectors} vectors": _compile(problem, threads, placing, vectors)
        for placing in ("strips", "sliding")
        for vectors in (1, 2)
    }
