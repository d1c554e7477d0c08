"""Worker processes, one per library, of which only the one being asked is awake.

Thread pools spin while they wait for work, and starve another library's. An idle worker is
therefore held with SIGSTOP, which leaves each library its default, fastest wait policy.
"""

import os
import signal
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

TIMEOUT_SECONDS = 180


class RequestError(Exception):
    """A request that gave no value. `status` is "failed" or "n/a"."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def _environment(threads: int) -> dict[str, str]:
    counts = ("TVM_NUM_THREADS", "HL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
    return {
        **os.environ,
        **dict.fromkeys(counts, str(threads)),
        "OPENBLAS_NUM_THREADS": "1",
        # Keep freed memory mapped, so that temporaries do not cost page faults on every call.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**30),
        "PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path),
    }


class Worker:
    """A `bench.worker` process, started on first use and again after a crash."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._live: tuple[subprocess.Popen[bytes], Connection] | None = None

    def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of `bench.worker.Server`, or raise `RequestError`."""
        process, connection = self._live = self._live or self._start()
        try:
            process.send_signal(signal.SIGCONT)
            connection.send((method, arguments))
            if not connection.poll(TIMEOUT_SECONDS):
                self.close()
                raise RequestError("failed", f"no answer in {TIMEOUT_SECONDS} s")
            status, value = connection.recv()
        except (EOFError, OSError):
            self.close()
            reason = f"the worker died with exit status {process.returncode}"
            raise RequestError("failed", reason) from None
        process.send_signal(signal.SIGSTOP)
        if process.returncode is None:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if status != "ok":
            raise RequestError(status, value)
        return value

    def close(self) -> None:
        """End the process."""
        live, self._live = self._live, None
        if live:
            process, connection = live
            process.kill()
            process.wait()
            connection.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "bench.worker", str(theirs.fileno())],
                env=_environment(self._threads),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        return process, ours


class Pool:
    """The workers of a run. Use it with `contextlib.closing`."""

    def __init__(self, max_threads: int) -> None:
        self._max_threads = max_threads
        self._workers: dict[tuple[str, int], Worker] = {}

    def worker(self, library: str, threads: int) -> Worker:
        """The worker that runs `library` on `threads` threads."""
        # TVM can resize its pool, which saves compiling everything once per thread count.
        if library == "tvm":
            threads = self._max_threads
        return self._workers.setdefault((library, threads), Worker(threads))

    def close(self) -> None:
        """End all workers."""
        for worker in self._workers.values():
            worker.close()
