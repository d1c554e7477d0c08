"""A process that answers for one library or device. A crash or a hang costs only that process."""

import os
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.spec import NotApplicableError, describe


class RequestError(Exception):
    """A request that gave no value. `status` is "failed" or "n/a"."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Worker:
    """Holds an instance of `server`, a "module:class". Starts on demand, and again after a crash.

    Thread pools spin while they wait for work, and starve another library's. With `stops_when_idle`
    the process is held by SIGSTOP between requests, so it can keep its fastest way of waiting.
    """

    def __init__(
        self, server: str, environment: Mapping[str, str], stops_when_idle: bool = False
    ) -> None:
        self._server, self._environment = server, environment
        self._stops_when_idle = stops_when_idle
        self._live: tuple[subprocess.Popen[bytes], Connection] | None = None

    @property
    def is_running(self) -> bool:
        return self._live is not None

    def ask(self, method: str, *arguments: object, timeout: float | None) -> Any:
        """Call a method of the server, or raise `RequestError`."""
        process, connection = self._live = self._live or self._start()
        try:
            process.send_signal(signal.SIGCONT)
            connection.send((method, arguments))
            if not connection.poll(timeout):
                self.close()
                raise RequestError("failed", f"no answer in {timeout:.0f} s")
            status, value = connection.recv()
        except (EOFError, OSError):
            self.close()
            reason = f"the worker died with exit status {process.returncode}"
            raise RequestError("failed", reason) from None
        if self._stops_when_idle:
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
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "bench.worker", str(theirs.fileno()), self._server],
                cwd=Path(__file__).parents[1],  # Of a bundle and a clone, the one that is running.
                env={**os.environ, **self._environment, "PYTHONPATH": paths},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        return process, ours


def _serve(connection: Connection, server_class: str) -> None:
    """Answer `(method, arguments)` with `(status, value)` until the parent hangs up."""
    server = None
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            server = server or pkgutil.resolve_name(server_class)()
            connection.send(("ok", getattr(server, method)(*arguments)))
        except NotApplicableError as reason:
            connection.send(("n/a", str(reason)))
        except Exception as error:
            connection.send(("failed", describe(error)))


if __name__ == "__main__":
    # In a group of its own, a stopped worker is sent SIGHUP if the parent dies.
    os.setpgrp()
    _serve(Connection(int(sys.argv[1])), sys.argv[2])
