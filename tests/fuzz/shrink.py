"""Makes a failing program small, by dropping and simplifying its parts while it still fails."""

from collections.abc import Iterator
from dataclasses import MISSING, fields, replace

from tests.fuzz import routes
from tests.fuzz.check import check
from tests.fuzz.model import Model
from tests.fuzz.program import Program
from tests.fuzz.stages import Compute, Pad, Window
from tests.fuzz.verdicts import Verdict

_MOST_CHECKS = 50
_TESTS = ("==", "!=", "<", "<=", ">", "not", "and", "or", "flag")


def _without(items, position):
    return items[:position] + items[position + 1 :]


def _with(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


def _without_stage(program, position):
    """Its readers read its first source instead."""
    if isinstance(program, Model):
        return replace(program, stages=_without(program.stages, position))
    gone = program.stages[position]
    source = gone.taps[0][0] if isinstance(gone, Compute) else gone.source

    def moved(n):
        return source if n == position + 1 else n - (n > position + 1)

    stages = [
        replace(stage, taps=tuple((moved(n), offsets) for n, offsets in stage.taps))
        if isinstance(stage, Compute)
        else replace(stage, source=moved(stage.source))
        for stage in _without(program.stages, position)
    ]
    return replace(program, stages=tuple(stages), also_returned=())


def _smaller_formulas(formula):
    for place, part in enumerate(formula):
        if isinstance(part, tuple):
            if (part[0] in _TESTS) == (formula[0] in _TESTS) and part[0] != "literal":
                yield part
            yield from (_with(formula, place, smaller) for smaller in _smaller_formulas(part))


def _simpler_stages(stage):
    if isinstance(stage, Compute):
        yield from (replace(stage, formula=f) for f in _smaller_formulas(stage.formula))
    elif isinstance(stage, Pad):
        for axis in range(len(stage.widths)):
            yield replace(stage, widths=_with(stage.widths, axis, (0, 0)))
    elif isinstance(stage, Window):
        yield replace(stage, is_weighted=False, filters=0)
        for axis in range(len(stage.spans)):
            yield replace(stage, spans=_with(stage.spans, axis, (1, 1, 1)))


def _candidates(program: Program | Model) -> Iterator[Program | Model]:
    for position in reversed(range(len(program.stages) if len(program.stages) > 1 else 0)):
        yield _without_stage(program, position)
    for name in ("after", "before"):
        steps = getattr(program, name, ())
        yield from (replace(program, **{name: _without(steps, n)}) for n in range(len(steps)))
    yield replace(program, symbolic=(), other_shapes=())
    for field in fields(program):
        if field.default is not MISSING and field.name not in ("route", "seed", "symbolic"):
            yield replace(program, **{field.name: field.default})
    for position, stage in enumerate(program.stages):
        for simpler in _simpler_stages(stage):
            yield replace(program, stages=_with(program.stages, position, simpler))
    for axis, size in enumerate(program.shape if not program.other_shapes else ()):
        yield replace(program, shape=_with(program.shape, axis, max(size // 2, 1)))


def _is_defined(program: Program | Model) -> bool:
    if isinstance(program, Model):
        return program.is_defined(program.shape)
    try:
        program.function()
        return bool(routes.cases(program))
    except Exception:  # A stage now reads a type that it cannot take.
        return False


def _nature(verdict: Verdict) -> tuple[str, str, bool]:
    return verdict.kind, verdict.symptom, verdict.detail.endswith("stock: right")


def shrink(program: Program | Model, verdict: Verdict) -> tuple[Program | Model, Verdict]:
    tried = {repr(program)}
    while len(tried) < _MOST_CHECKS:
        for candidate in _candidates(program):
            if repr(candidate) in tried or not _is_defined(candidate):
                continue
            tried.add(repr(candidate))
            found = check(candidate)
            if _nature(found) == _nature(verdict):
                program, verdict = candidate, found
                break
        else:
            break
    return program, verdict
