"""Says whose fault a failure is, from what the program did with padsched and without it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

KINDS = ("right", "refused", "skipped", "slow", "slower", "excused", "ours")
SLOW = "its build passed its budget"
UNCHECKED = "it cannot be checked here"
REFUSED = "a refusal"
_WITHOUT_BLAME = {SLOW: "slow", UNCHECKED: "skipped", REFUSED: "refused"}


@dataclass(frozen=True)
class Verdict:
    kind: str
    symptom: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Failure:
    """What ended a trial early. `symptom` is the name of an error or a signal, or one above."""

    phase: str
    symptom: str
    message: str = ""


@dataclass(frozen=True)
class Expected:
    """An oracle's value for one output, and how far each element may be from it."""

    values: np.ndarray
    tolerance: np.ndarray | None = None
    has_signed_zeros: bool = True


@dataclass
class Trial:
    """One build of a program: the outputs of each call that returned, and what ended it early."""

    calls: list[list[np.ndarray]] = field(default_factory=list)
    failure: Failure | None = None


def _is_float(array: np.ndarray) -> bool:
    return "float" in array.dtype.name


def _equal(a: np.ndarray, b: np.ndarray, has_signed_zeros: bool) -> np.ndarray:
    """Any NaN is as good as another."""
    same = a == b
    if not _is_float(a):
        return same
    if has_signed_zeros:
        same &= np.signbit(a) == np.signbit(b)
    return same | (np.isnan(a) & np.isnan(b))


def _form(array: np.ndarray) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


def _wrong_elements(got: np.ndarray, want: Expected) -> np.ndarray:
    if _form(got) != _form(want.values):
        return np.ones(got.shape, bool)
    with np.errstate(all="ignore"):
        is_right = _equal(got, want.values, want.has_signed_zeros)
        if want.tolerance is not None:
            distance = np.abs(got.astype("float64") - want.values.astype("float64"))
            is_right |= (want.tolerance > 0) & (distance <= want.tolerance)
    return ~is_right


def _wrong_output(got: np.ndarray, want: Expected, stock: np.ndarray | None) -> Verdict | None:
    """Leaves out each element to which `stock` gives the same wrong value."""
    wrong = _wrong_elements(got, want)
    if stock is not None and _form(stock) == _form(got):
        with np.errstate(all="ignore"):
            wrong &= ~_equal(got, stock, want.has_signed_zeros)
        if not wrong.any():
            return None
    if _form(got) != _form(want.values):
        return Verdict("ours", "a wrong shape", f"{_form(got)} and not {_form(want.values)}")
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0].tolist())
    detail = f"{wrong.sum()} of {got.shape}: at {at}, {got[at]} and not {want.values[at]}"
    return Verdict("ours", "wrong values", detail)


def _gist(failure: Failure) -> tuple[str, str, str]:
    """Without addresses and temporary files. Of a C compiler's output, only the complaints."""
    complaints = sorted(set(re.findall(r":\d+:\d+: error: (.*)", failure.message)))
    message = "\n".join(complaints) or re.sub(r"0x[0-9a-f]+|/tmp/\S+", "", failure.message)
    # A stock step can lose a variable, which each check of TVM's reports in its own words.
    if lost := re.search(r"(?:undefined variable |variables \()(\w+)", message):
        message = f"{lost[1]} is undefined"
    # `PartitionLoops` runs TVM's first passes itself, and so meets their errors a phase earlier.
    is_early_error = bool(message) and failure.phase == "schedule"
    return "compile" if is_early_error else failure.phase, failure.symptom, message


def fault_of(
    trial: Trial, expected: Sequence[Sequence[Expected]], stock: Trial | None = None
) -> Verdict | None:
    """The first thing that is wrong in `trial`, other than what is wrong alike in `stock`."""
    stock = stock or Trial()
    for number, (outputs, wanted) in enumerate(zip(trial.calls, expected, strict=False)):
        # If the baseline ended before this call, an earlier one on the same case stands in.
        alike = [each for each, case in zip(stock.calls, expected, strict=False) if case is wanted]
        stand_in = alike[0] if alike else [None] * len(outputs)
        theirs = stock.calls[number] if number < len(stock.calls) else stand_in
        for got, want, other in zip(outputs, wanted, theirs, strict=True):
            if fault := _wrong_output(got, want, other):
                return Verdict("ours", fault.symptom, f"call {number}: {fault.detail}")
    failure = trial.failure
    if failure is None or failure.symptom in _WITHOUT_BLAME:
        return None
    # Unless TVM's folding throws, a program that cannot be defined is a fault of the generator.
    is_excusable = failure.phase != "definition" or failure.symptom == "InternalError"
    if is_excusable and stock.failure and _gist(stock.failure) == _gist(failure):
        return None
    return Verdict("ours", failure.symptom, f"{failure.phase}: {failure.message}")


def _ending(trial: Trial) -> Verdict:
    if (failure := trial.failure) is None:
        return Verdict("right")
    kind = _WITHOUT_BLAME.get(failure.symptom, "ours")
    return Verdict(kind, failure.symptom, f"{failure.phase}: {failure.message}")


def judge(
    ours: Trial, expected: Sequence[Sequence[Expected]], baselines: Iterable[Trial]
) -> Verdict:
    """`baselines` are trials without padsched. None is asked for unless `ours` has a fault."""
    if (fault := fault_of(ours, expected)) is None:
        return _ending(ours)
    states, own_faults = [], []
    for stock in baselines:
        if (own := fault_of(ours, expected, stock)) is None:
            return Verdict("excused", fault.symptom, fault.detail)
        own_faults.append(own)
        theirs = fault_of(stock, expected) or _ending(stock)
        states.append(f"{theirs.symptom or theirs.kind} {theirs.detail[:120]}".strip())
        if theirs.kind == "right":
            break  # A program that is right without padsched must be right with it.
    fault = own_faults[0] if own_faults else fault
    return Verdict("ours", fault.symptom, f"{fault.detail[:400]} | stock: {'; '.join(states)}")
