"""Checks generated programs against their oracles, and prints a script for each fault."""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from tests.fuzz import routes
from tests.fuzz.check import Checker
from tests.fuzz.generate import FRAMEWORK_ROUTES, ROUTES, generate, host_cpus
from tests.fuzz.report import counts, headline, script
from tests.fuzz.shrink import shrink
from tests.fuzz.verdicts import KINDS

_PROGRESS_EVERY = 500


@dataclass(frozen=True)
class _Result:
    route: str
    kind: str


def _work(options: argparse.Namespace, taken: Any, deadline: float, parent: Connection) -> None:
    """Sends a `_Result` for each program, and text to print."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with closing(Checker(options.times)) as checker:
        while time.monotonic() < deadline:
            with taken.get_lock():
                number, taken.value = taken.value, taken.value + 1
            if options.count is not None and number >= options.count:
                return
            program = generate(options.seed + number, host_cpus(), options.route)
            verdict = checker.check(program)
            parent.send(_Result(program.route, verdict.kind))
            if verdict.kind in ("ours", "slow", "slower", *options.show):
                parent.send(headline(program, verdict))
                if options.shrink and verdict.kind in ("ours", "excused"):
                    program, verdict = shrink(program, verdict)
                parent.send(script(program, verdict))


def _messages(options: argparse.Namespace) -> Iterator[_Result | str]:
    """As they come, until the seeds or the time run out."""
    context = multiprocessing.get_context("fork")
    taken, deadline = context.Value("q", 0), time.monotonic() + options.minutes * 60
    workers = {}
    try:
        for _ in range(options.jobs):
            reader, writer = context.Pipe(duplex=False)
            workers[reader] = context.Process(target=_work, args=(options, taken, deadline, writer))
            workers[reader].start()
            writer.close()
        while workers:
            for reader in wait(list(workers)):
                try:
                    yield reader.recv()
                except EOFError:
                    (worker := workers.pop(reader)).join()
                    if worker.exitcode:
                        raise RuntimeError("the generator itself failed") from None
    finally:
        for worker in filter(lambda worker: worker.pid, workers.values()):
            worker.kill()
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    now = int(time.time())
    add("--seed", type=int, default=now, help="of the first program (default: the time)")
    add("--count", type=int, help="stop after so many programs")
    add("--minutes", type=float, help="stop after so long (default: 10, without --count)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    add("--route", choices=list(ROUTES), action="append", help="take only the routes so named")
    add("--no-frameworks", action="store_true", help="leave out the routes of torch and ONNX")
    add("--no-shrink", dest="shrink", action="store_false", help="print programs as they are")
    add("--no-timing", dest="times", action="store_false", help="compare no times with stock TVM")
    add("--show", choices=KINDS, action="append", default=[], help="print this verdict's too")
    options = parser.parse_args()
    if options.minutes is None:
        options.minutes = 10 if options.count is None else float("inf")
    left_out = FRAMEWORK_ROUTES if options.no_frameworks else ()
    options.route = [name for name in options.route or ROUTES if name not in left_out]
    if options.seed < 0 or options.jobs < 1 or not options.route:
        parser.error("--seed must be at least 0, --jobs at least 1, and a route must be left")
    return options


def main() -> int:
    options = _options()
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    print(f"# from seed {options.seed}, on {', '.join(host_cpus())}", flush=True)
    routes.warm_up()
    kinds: Counter[str] = Counter()
    by_route: dict[str, Counter[str]] = defaultdict(Counter)
    try:
        with closing(_messages(options)) as messages:
            for message in messages:
                if isinstance(message, str):
                    print(message, flush=True)
                    continue
                kinds[message.kind] += 1
                by_route[message.route][message.kind] += 1
                if kinds.total() % _PROGRESS_EVERY == 0:
                    print(f"# so far, {counts(kinds)}", flush=True)
    except KeyboardInterrupt:
        print("# interrupted")
    finally:
        for route in filter(by_route.__contains__, ROUTES):
            print(f"# {route}, {counts(by_route[route])}")
        print(f"# {counts(kinds)}", flush=True)
    return 1 if kinds["ours"] else 0


if __name__ == "__main__":
    sys.exit(main())
