"""What the worker that holds the device does: it times a job, and checks those very launches."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from bench.cuda import torch_ops
from bench.cuda.bundle import Job
from bench.cuda.gpu import Gpu
from bench.cuda.host import Host
from bench.cuda.workload import Output, Workload
from bench.results import Record
from bench.spec import describe

# Takes the inputs and a buffer for the output, and returns the output, which may be another one.
TensorFunction = Callable[..., Output]


def _kernel_call(device: Gpu | Host, job: Job, binary: Path) -> TensorFunction:
    launchers = [(launch, device.launcher(binary, launch)) for launch in job.launches]
    scratch = [torch.empty(n, dtype=torch.uint8, device=device.torch_device) for n in job.scratch]

    def call(*tensors: Tensor) -> Tensor:
        outputs = tensors[-1].unbind() if job.problem.outputs > 1 else tensors[-1:]
        addresses = [tensor.data_ptr() for tensor in (*tensors[:-1], *outputs, *scratch)]
        for launch, launcher in launchers:
            launch.call(launcher, addresses)
        return tensors[-1]

    return call


def _torch_call(job: Job) -> TensorFunction:
    if job.torch == "copy":
        return lambda x, out: out.copy_(x)
    function = torch_ops.OPERATIONS[job.problem.op].eager(job.problem.pad)
    if job.torch == "compile":
        # Otherwise each case counts as a recompilation, and torch allows only a few.
        torch.compiler.reset()
        function = torch.compile(function, dynamic=False, fullgraph=True)
    return lambda *tensors: function(*tensors[:-1])


def measure(device: Gpu | Host, workload: Workload, job: Job, binary: Path | None) -> Record:
    """The record has no name yet, as several contenders may share the job."""
    call = _kernel_call(device, job, binary) if binary else _torch_call(job)
    sets = workload.sets
    # Compiling, tuning and loading cannot be captured.
    call(*sets[0])

    wanted = min(device.graph_launches, device.graph_bytes / job.problem.work)
    calls = math.ceil(wanted / len(sets)) * len(sets)
    # Holding on to torch's outputs makes them rotate as well.
    outputs = [tensors[-1] for tensors in sets]

    def work() -> None:
        for i in range(calls):
            outputs[i % len(sets)] = call(*sets[i % len(sets)])

    replay = device.capture(work)
    workload.poison(outputs)
    seconds = device.time(replay)
    if fault := workload.fault(outputs):
        return Record("", "wrong", fault)
    record = Record("", variant=job.source, seconds=[total / calls for total in seconds])
    record.metrics = {"gb_per_s": job.problem.bytes_moved / record.median / 1e9, "sets": len(sets)}
    return record


class Server:
    """The requests that the worker answers."""

    device_class: type[Gpu | Host] = Gpu

    def __init__(self) -> None:
        self._device = self.device_class()
        self._workload: Workload | None = None

    def describe(self) -> dict[str, str]:
        return self._device.description

    def measure(self, job: Job, binary: Path | None) -> tuple[Record, bool]:
        """The job's record, and whether the device is still usable."""
        device = self._device
        try:
            if self._workload is None or self._workload.problem != job.problem:
                self._workload = None  # Frees its memory first.
                self._workload = Workload(job.problem, device.torch_device, device.cache_bytes)
            record = measure(device, self._workload, job, binary)
        except Exception as error:
            record = Record("", "failed", describe(error))
        if record.broken:
            self._workload = None  # The job may have written over inputs.
        return record, not record.broken or device.is_usable()


class DryRunServer(Server):
    device_class = Host
