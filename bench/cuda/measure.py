"""Time one job on a device, and check the outputs of the very launches that were timed."""

import ctypes
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.cuda import torch_ops
from bench.cuda.bundle import Job, Launch, Outcome
from bench.cuda.gpu import Gpu
from bench.cuda.host import Host
from bench.cuda.workload import Workload

# Takes the inputs and a buffer for the output, and returns the output, which may be another one.
Call = Callable[..., Tensor]


def _arguments(launch: Launch, tensors: Sequence[Tensor]) -> list[ctypes._SimpleCData]:
    return [
        ctypes.c_void_p(tensors[value].data_ptr())
        if kind == "buffer"
        else np.ctypeslib.as_ctypes_type(np.dtype(kind))(value)
        for kind, value in launch.arguments
    ]


def _kernel_call(device: Gpu | Host, job: Job, binary: Path) -> Call:
    launchers = [(launch, device.launcher(binary, launch)) for launch in job.launches]

    def call(*tensors: Tensor) -> Tensor:
        for launch, launcher in launchers:
            # A launch copies its arguments, in a graph too, so they need not outlive it.
            values = _arguments(launch, tensors)
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            launcher(ctypes.addressof(pointers))
        return tensors[-1]

    return call


def _torch_call(job: Job) -> Call:
    if job.torch == "copy":
        return lambda x, out: out.copy_(x)
    function = torch_ops.OPERATIONS[job.task.op].eager(job.task.pad)
    if job.torch == "compile":
        # Otherwise each case counts as a recompilation, and torch allows only a few.
        torch.compiler.reset()
        function = torch.compile(function, dynamic=False, fullgraph=True)
    return lambda *tensors: function(*tensors[:-1])


def measure(device: Gpu | Host, workload: Workload, job: Job, binary: Path | None) -> Outcome:
    call = _kernel_call(device, job, binary) if binary else _torch_call(job)
    sets = workload.sets
    # Compiling, tuning and loading cannot be captured.
    call(*sets[0])

    wanted = min(device.graph_launches, device.graph_bytes / job.task.work)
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
        return Outcome("wrong", fault)
    return Outcome("ok", samples_us=tuple(s / calls * 1e6 for s in seconds), sets=len(sets))
