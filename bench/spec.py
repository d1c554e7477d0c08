"""The terms in which a suite is described. Importing this loads no library under test."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

Array: TypeAlias = Any  # numpy's or torch's, which must not be imported here.


class BenchError(Exception):
    """A reason, fit to print, why the benchmarks cannot go on."""


class NotApplicableError(Exception):
    """Raised by a builder whose library has no way to compute the problem."""


def describe(error: Exception) -> str:
    """On one line, with both ends of a long message: TVM gives the reason after the program."""
    text = " ".join(str(error).split())
    if len(text) > 600:
        text = f"{text[:300]} ... {text[-300:]}"
    return text if isinstance(error, BenchError) else f"{type(error).__name__}: {text}"


@dataclass(frozen=True)
class Task:
    """Inputs and the output they must give: bit for bit, or within an absolute `tolerance`."""

    inputs: Sequence[Array]
    expected: Array
    tolerance: float | None = None


class Problem(Protocol):
    """One computation to race on. It is sent to the workers, so it must pickle and compare.

    It may also have a `group`, by which goals pick it.
    """

    @property
    def case(self) -> str: ...

    @property
    def mode(self) -> str: ...

    @property
    def symbolic(self) -> bool: ...

    def tasks(self) -> Mapping[str, Task]:
        """The data by name: "main", and any that a yardstick such as the copy works on."""
        ...


@dataclass(frozen=True)
class Call:
    """A program bound to memory.

    `time(n)` runs it n times and returns seconds per run. A library that cannot write into a
    given output moves its last result there in `collect`, off the clock.
    """

    time: Callable[[int], float]
    collect: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Program:
    """What a contender has built. `bind` takes the task's inputs followed by the output."""

    bind: Callable[..., Call]
    metrics: Mapping[str, float] = field(default_factory=dict)


def python_call(run: Callable[[], object]) -> Call:
    """Time `run` from a Python loop.

    The interpreter and the library's binding stay in the figure: up to a few microseconds for
    each library call that `run` makes. TVM's kernels are timed by a C++ loop instead.
    """

    def timed(number: int) -> float:
        start = time.perf_counter()
        for _ in range(number):
            run()
        return (time.perf_counter() - start) / number

    return Call(timed)


@dataclass(frozen=True)
class Contender:
    """One way to compute a suite's problems.

    `builder` is "module:function", imported only in the worker of `library`. It is called with
    `(problem, threads, *options)` and returns `{variant: Program}`; the fastest variant competes.
    With `any_threads`, one build serves every thread count. A request to the worker fails after
    `timeout` seconds.
    """

    name: str
    library: str
    builder: str
    options: tuple[object, ...] = ()
    task: str = "main"
    any_threads: bool = False
    timeout: float | None = 180


def tvm_contender(name: str, builder: str, *options: object, task: str = "main") -> Contender:
    """A program that TVM builds once for all thread counts. `builder` is in `bench.contenders`."""
    return Contender(name, "tvm", f"bench.contenders.{builder}", options, task, any_threads=True)


@dataclass(frozen=True)
class Goal:
    """Limits on the geometric mean and on the worst of a figure that each race gives.

    The figure is the `metric` of `subject`, or else its seconds, over that of the fastest of any
    `baselines`. `sizes` and `groups` restrict the races. With
    `against_mode`, the baselines are those of the same case in that mode.
    """

    title: str
    subject: str
    baselines: tuple[str, ...] = ()
    geomean: float | None = None
    worst: float | None = None
    sizes: str | None = None
    groups: tuple[str, ...] = ()
    metric: str | None = None
    against_mode: str | None = None


def at_most(title: str, metric: str, limit: float, subject: str = "padsched") -> Goal:
    """A limit on one of the metrics that `subject` reports for each problem."""
    return Goal(title, subject, worst=limit, metric=metric)


@dataclass(frozen=True)
class Suite:
    """What to run and how to judge it. CUDA and builds list their problems themselves.

    Ratios are to the fastest of `yardsticks`, which is shown as `yardstick_name`. Each of the
    report's `columns` is the fastest of the contenders that it names, and padsched's is the last.
    The report ranks the contenders that the pattern `schedules` names against each other.
    """

    name: str
    yardstick_name: str
    yardsticks: tuple[str, ...]
    columns: Mapping[str, tuple[str, ...]]
    problems: Sequence[Problem] = ()
    contenders: Sequence[Contender] = ()
    goals: Sequence[Goal] = ()
    schedules: str = ""
    unit: str = "us"
    threads: Sequence[int] = (1, 2)
    quick: Callable[[Problem], bool] = lambda problem: True


def each_alone(*contenders: str) -> dict[str, tuple[str, ...]]:
    """A column for each of them."""
    return {name: (name,) for name in contenders}
