"""The CUDA source of a scheduled function, and the launches that TVM's host code would make."""

import hashlib
import re
from dataclasses import replace

import tvm

from bench.cuda.bundle import Job, Launch, kernel_names
from bench.cuda.cases import GpuProblem
from bench.host_code import Compiled, KernelCall, Memory, Scalar

_KERNEL = 'extern "C" __global__'
_QUICK_CPU = tvm.target.Target({"kind": "llvm", "opt-level": 0})


def _argument(argument: Memory | Scalar, addresses: list[int]) -> tuple[str, int]:
    if isinstance(argument, Memory):
        return "buffer", addresses.index(argument.address)
    if not isinstance(argument.value, int):
        raise ValueError(f"a bundle holds only integer scalars, and one is {argument.dtype}")
    # The FFI carries every integer as a signed one.
    span = 2 ** tvm.DataType(argument.dtype).bits
    is_unsigned = argument.dtype.startswith("u")
    return argument.dtype, argument.value % span if is_unsigned else argument.value


def _launch(call: KernelCall, addresses: list[int]) -> Launch:
    extents = dict(call.extents)
    grid = tuple(extents.pop(f"blockIdx.{axis}", 1) for axis in "xyz")
    block = tuple(extents.pop(f"threadIdx.{axis}", 1) for axis in "xyz")
    shared_bytes = extents.pop("tirx.use_dyn_shared_memory", 0)
    if extents:
        raise ValueError(f"a bundle cannot hold the launch parameters {list(extents)}")
    arguments = tuple(_argument(argument, addresses) for argument in call.arguments)
    return Launch(call.name, grid, block, shared_bytes, arguments)


def _launches(compiled: Compiled, problem: GpuProblem) -> tuple[list[Launch], tuple[int, ...]]:
    """And the bytes of each buffer that it allocates. No tensor is touched, so none is filled."""
    calls: list[KernelCall] = []
    tensors = [tvm.runtime.empty(shape, problem.pad.dtype) for shape in problem.argument_shapes]
    tvm.compile(compiled.host(calls.append), _QUICK_CPU)(*tensors)
    addresses = [tensor.data_ptr() for tensor in tensors]
    memory = [each for call in calls for each in call.arguments if isinstance(each, Memory)]
    scratch = {each.address: 0 for each in memory if each.address not in addresses}
    sizes = tuple(max(each.size for each in memory if each.address == a) for a in scratch)
    return [_launch(call, [*addresses, *scratch]) for call in calls], sizes


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def lower(
    mod: tvm.IRModule, target: tvm.target.Target, problem: GpuProblem
) -> tuple[Job, dict[str, str]]:
    """The job that runs `mod` on `problem`, and its source files.

    Files and kernels are named for their text. So equal code is stored once, and kernels that
    share TVM's preamble can be compiled together.
    """
    compiled = Compiled(mod["main"], target)
    source, (launches, scratch) = compiled.source, _launches(compiled, problem)

    start = source.index(_KERNEL)
    preamble, kernels = source[:start], source[start:]
    header, suffix = f"tvm_{_digest(preamble)}.h", _digest(source)
    # Also those that the host code does not choose at these sizes.
    for name in kernel_names(kernels):
        kernels = re.sub(rf"\b{name}\b", f"{name}_{suffix}", kernels)
    renamed = tuple(replace(launch, kernel=f"{launch.kernel}_{suffix}") for launch in launches)
    files = {header: preamble, f"{suffix}.cu": f'#include "{header}"\n{kernels}'}
    return Job(problem, f"{suffix}.cu", renamed, scratch=scratch), files
