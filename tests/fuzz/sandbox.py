"""A child process that runs one task after another, so that a crash is an outcome."""

import gc
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NoReturn

# A deadlock uses no processor time, so no budget of that would end it.
_SILENT_SECONDS = 600

Send = Callable[[Any], None]


class CrashError(Exception):
    """The process ended during a task. The message is the signal's name, or the like."""


def _serve(parent: Connection, threads: int) -> NoReturn:
    try:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        gc.freeze()  # A collection would copy each page of the parent's objects.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # TVM's handler allocates, and so never returns from a crash within `malloc`.
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        os.environ |= {"TVM_NUM_THREADS": str(threads), "TVM_BIND_THREADS": "0"}
        # An idle thread would spin, at the cost of the next build.
        os.environ["TVM_THREAD_POOL_SPIN_COUNT"] = "0"
        while True:
            task = parent.recv()
            task(parent.send)
            parent.send(None)
    finally:
        os._exit(0)


class Sandbox:
    """Its process is forked at the first task, and again after a crash or a `close`."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.task_count = 0
        self._child: tuple[int, Connection] | None = None

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = multiprocessing.Pipe()
        if (process := os.fork()) == 0:
            ours.close()
            _serve(theirs, self.threads)
        theirs.close()
        return process, ours

    def run(self, task: Callable[[Send], None]) -> Iterator[Any]:
        """Yields what the task sends, as it comes. Raises `CrashError`."""
        self._child = self._child or self._fork()
        self.task_count += 1
        _, pipe = self._child
        try:
            pipe.send(task)
            while pipe.poll(_SILENT_SECONDS):
                if (message := pipe.recv()) is None:
                    return
                yield message
        except (EOFError, OSError):
            status = self.close()
            name = signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else "an exit"
            raise CrashError(name) from None
        self.close()
        raise CrashError("a deadlock")

    def close(self) -> int:
        """Ends the process, and returns its wait status."""
        if self._child is None:
            return 0
        (process, pipe), self._child, self.task_count = self._child, None, 0
        os.kill(process, signal.SIGKILL)
        pipe.close()
        return os.waitpid(process, 0)[1]
