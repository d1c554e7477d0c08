"""What a run prints."""

from collections import Counter
from dataclasses import fields

from tests.fuzz.model import Model
from tests.fuzz.program import Program
from tests.fuzz.verdicts import KINDS, Verdict

_SCRIPT = """# {symptom}. {detail}
from math import inf, nan
from tests.fuzz.check import check
from tests.fuzz.{module} import {name}
from tests.fuzz.{parts} import *
program = {name}({arguments})
print({shown}, check(program))
"""


def _one_line(text: str) -> str:
    return " ".join(text.split())[:700]


def headline(program: Program | Model, verdict: Verdict) -> str:
    start = f"# seed {program.seed}, {program.route}, {verdict.kind}"
    return f"{start}: {verdict.symptom}. {_one_line(verdict.detail)}"


def script(program: Program | Model, verdict: Verdict) -> str:
    values = ((field, getattr(program, field.name)) for field in fields(program))
    is_model = isinstance(program, Model)
    return _SCRIPT.format(
        symptom=verdict.symptom,
        detail=_one_line(verdict.detail),
        module="model" if is_model else "program",
        name=type(program).__name__,
        parts="layers" if is_model else "stages",
        arguments=", ".join(f"{f.name}={value!r}" for f, value in values if value != f.default),
        shown="program" if is_model else "program.function()",
    )


def counts(kinds: Counter[str]) -> str:
    return f"{kinds.total()} programs: " + ", ".join(f"{kinds[kind]} {kind}" for kind in KINDS)
