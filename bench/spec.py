"""The terms in which a suite is described. Importing this loads no library under test."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

Array: TypeAlias = Any  # numpy's or torch's, which must not be imported here.


class NotApplicableError(Exception):
    """Raised by a builder whose library has no way to compute the problem."""


@dataclass(frozen=True)
class Task:
    """Inputs and the output they must give: bit for bit, or within an absolute `tolerance`."""

    inputs: Sequence[Array]
    expected: Array
    tolerance: float | None = None


class Problem(Protocol):
    """One computation to race on. It is sent to the workers, so it must pickle and compare."""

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
    """A kernel bound to memory.

    `time(n)` runs it n times and returns seconds per run. A library that cannot write into a
    given output moves its last result there in `collect`, off the clock.
    """

    time: Callable[[int], float]
    collect: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Kernel:
    """Compiled code. `bind` takes the task's inputs followed by the output."""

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
    `(problem, threads, *options)` and returns `{variant: Kernel}`; the fastest variant competes.
    With `any_threads`, one build serves every thread count.
    """

    name: str
    library: str
    builder: str
    options: tuple[object, ...] = ()
    task: str = "main"
    any_threads: bool = False


def tvm_contender(name: str, builder: str, *options: object, task: str = "main") -> Contender:
    """A kernel that TVM builds once for all thread counts. `builder` is in `bench.contenders`."""
    return Contender(name, "tvm", f"bench.contenders.{builder}", options, task, any_threads=True)


@dataclass(frozen=True)
class Target:
    """Limits on the time of `subject` over that of the fastest of `baselines`.

    `sizes` restricts the target to "static" or "symbolic" problems.
    """

    title: str
    subject: str
    baselines: tuple[str, ...]
    geomean: float | None = None
    worst: float | None = None
    sizes: str | None = None


@dataclass(frozen=True)
class Ceiling:
    """A limit on one of the metrics that `subject` reports for each problem."""

    title: str
    subject: str
    metric: str
    limit: float


@dataclass(frozen=True)
class Probe:
    """A duration with a limit of its own. `function(*options)` returns samples in seconds."""

    name: str
    library: str
    function: str
    options: tuple[object, ...]
    limit: float


@dataclass(frozen=True)
class Suite:
    """What to run and how to judge it.

    Ratios are to the fastest of `yardsticks`, which is shown as `yardstick_name`. `columns` are
    the columns of the compact table, each the fastest of the contenders it names.
    """

    name: str
    problems: Sequence[Problem]
    contenders: Sequence[Contender]
    yardstick_name: str
    yardsticks: tuple[str, ...]
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    targets: Sequence[Target] = ()
    ceilings: Sequence[Ceiling] = ()
    probes: Sequence[Probe] = ()
    quick: Callable[[Problem], bool] = lambda problem: True
