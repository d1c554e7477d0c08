"""Plants faults in padsched, one at a time, and prints the verdict on each."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn
from unittest.mock import patch

import padsched
from tvm import relax, te, tirx
from tvm.s_tir import Schedule, ScheduleError

from tests.fuzz.check import check
from tests.fuzz.program import Program
from tests.fuzz.shrink import shrink
from tests.fuzz.stages import Compute, Join, Pad, Transpose

_PAD = Pad(0, ((1, 1),), "replicate")
# Its input ends short of a 64-byte boundary, so only a misaligned one touches the last guard page.
_PLAIN = Program((14,), "float32", (_PAD,), llvm_level=0)
_MISALIGNED = replace(_PLAIN, is_misaligned=True)
_WITH_TABLE = replace(_PLAIN, stages=(Compute(((0, (0,)),), ("table", 0, 1, 0, 1), "float32"),))
_OF_A_PAD = replace(_PLAIN, stages=(_PAD, replace(_PAD, source=1, mode="symmetric")), route="relax")


def _reading(index: Callable[[Any], Any]) -> Callable[..., tirx.PrimFunc]:
    x = te.placeholder((14,), name="x")
    return lambda *_: te.create_prim_func([x, te.compute((16,), lambda i: x[index(i)], "y")])


def _clamped(i: Any) -> Any:
    return tirx.max(tirx.min(i - 1, 13), 0)


def _reading_one_too_many(*_: Any) -> tirx.PrimFunc:
    """The values are right all the same."""
    x = te.placeholder((14,), name="x")
    y = te.compute((16,), lambda i: tirx.Select(x[_clamped(i) + 1] < 99, x[_clamped(i)], 0.0))
    return te.create_prim_func([x, y])


def _reading_before_the_table(*_: Any) -> tirx.PrimFunc:
    x, t = te.placeholder((14,), name="x"), te.placeholder((8, 8), name="t")
    return te.create_prim_func([x, t, te.compute((14,), lambda i: t[0, i - 1])])


def _with_aligned_vectors(*_: Any) -> tirx.PrimFunc:
    sch = Schedule(_reading(_clamped)())
    sch.vectorize(sch.get_loops("y")[0])
    return sch.mod["main"]


def _stray_pad(x: te.Tensor, *_: Any, **__: Any) -> te.Tensor:
    """Only the second pad strays, whose input the VM has made."""
    size = int(x.shape[0])
    return te.compute((size + 2,), lambda i: x[_clamped(i) if size == 14 else i - 1])


def _refusing(reason: str) -> Callable[..., NoReturn]:
    def optimize(*_: Any) -> NoReturn:
        raise ScheduleError(reason)

    return optimize


def _print_verdict(name: str, program: Program) -> None:
    verdict = check(program)
    print(f"{name}: {', '.join(filter(None, (verdict.kind, verdict.symptom)))}")


def main() -> None:
    for name, program, optimize in [
        ("nothing", _MISALIGNED, padsched.optimize),
        ("a wrong index", _PLAIN, _reading(lambda i: i % 14)),
        ("a read before the input", _PLAIN, _reading(lambda i: i - 1)),
        ("a read just past the input", _MISALIGNED, _reading_one_too_many),
        ("a read before the table", _WITH_TABLE, _reading_before_the_table),
        ("vectors that need alignment", _MISALIGNED, _with_aligned_vectors),
        ("an abort", _PLAIN, lambda *_: os.abort()),
        ("a refusal for no known reason", _PLAIN, _refusing("it is Monday")),
        ("a refusal of a policy", _PLAIN, _refusing("its policy is ALWAYS")),
        ("a build that never ends", _PLAIN, lambda *_: sum(iter(int, 1))),
    ]:
        with patch.object(padsched, "optimize", optimize):
            _print_verdict(name, program)
    with patch.object(padsched.ops, "pad", lambda x, *_: te.compute((16,), lambda i: x[i % 14])):
        _print_verdict("a fault in ops.pad", _PLAIN)
    # padsched's own pipeline would refuse the read.
    unchecked = patch.object(padsched.relax, "pipeline", relax.get_default_pipeline)
    with patch.object(padsched.ops, "pad", _stray_pad), unchecked:
        _print_verdict("a read before a tensor of the VM", replace(_OF_A_PAD, also_returned=(1,)))
    with patch.object(padsched, "optimize", lambda *_: os.abort()):
        longer = replace(_PLAIN, stages=(_PAD, Join(1, 0), Transpose(2, (0,))), threads=2)
        small, _ = shrink(longer, check(longer))
    print(f"shrunk: {len(small.stages)} stage on {small.shape}, {small.threads} thread")


if __name__ == "__main__":
    main()
