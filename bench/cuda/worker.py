"""The process that holds the device. A kernel that faults or hangs costs only this process."""

import multiprocessing
import os
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.cuda.bundle import BenchError, Job, Outcome, describe


def _serve(connection: Connection, dry_run: bool) -> None:
    # Inductor's pool of compilers would outlive this process when it is killed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    if dry_run:  # torch's threads only get in each other's way on tensors this small.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        from bench.cuda.measure import Gpu, Host, Workload, measure

        device = Host() if dry_run else Gpu()
    except Exception as error:
        connection.send(str(error) if isinstance(error, BenchError) else describe(error))
        return
    connection.send(device.description)
    workload = None
    while True:
        try:
            job, binary = connection.recv()
        except EOFError:
            return
        try:
            if workload is None or workload.task != job.task:
                workload = None  # Frees its memory first.
                workload = Workload(job.task, device.torch_device, device.cache_bytes)
            outcome = measure(device, workload, job, binary)
        except Exception as error:
            outcome = Outcome("failed", describe(error))
        if outcome.status != "ok":
            workload = None  # The job may have written over inputs.
        connection.send((outcome, outcome.status == "ok" or device.is_usable()))


class Worker:
    """Starts on demand, and again after a job that ended it."""

    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._process: multiprocessing.process.BaseProcess | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, deadline: float) -> dict[str, Any]:
        """Returns the description of the device."""
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._dry_run))
        self._process.start()
        theirs.close()
        try:
            answer = self._receive(deadline)
        except (TimeoutError, ChildProcessError) as error:
            answer = str(error)
        if isinstance(answer, str):
            self.stop()
            raise BenchError(f"cannot open the device: {answer}")
        return answer

    def run(self, job: Job, binary: Path | None, deadline: float) -> Outcome:
        """Raises `TimeoutError` at the deadline."""
        try:
            self._connection.send((job, binary))
            outcome, is_usable = self._receive(deadline)
        except (ChildProcessError, ConnectionError) as error:
            outcome, is_usable = Outcome("failed", str(error)), False
        if not is_usable:
            self.stop()
        return outcome

    def stop(self, grace: float = 3) -> int | None:
        """Gives the process `grace` seconds to leave by itself. Returns its exit code."""
        process, self._process = self._process, None
        if process is None:
            return None
        self._connection.close()
        process.join(grace)
        process.kill()
        process.join(5)
        return process.exitcode

    def _receive(self, deadline: float) -> Any:
        seconds = max(deadline - time.monotonic(), 0)
        if not self._connection.poll(seconds):
            self.stop(grace=0)
            raise TimeoutError(f"no answer in {seconds:.0f} s")
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError(f"the worker died with exit code {self.stop()}") from None
