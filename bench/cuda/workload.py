"""A problem's buffers on the device, in enough copies to defeat the cache, and their check."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from bench import check, spec
from bench.cuda import torch_ops
from bench.cuda.cases import GpuProblem, Shape

# A NaN in every float type, and a byte that no uint8 input holds.
POISON = 0xFF
# Also the alignment of each buffer, which is that of torch's own allocations.
GUARD_BYTES = 512

# torch returns several outputs apart, which a problem has stacked.
Output = Tensor | tuple[Tensor, ...]


def set_count(input_bytes: int, cache_bytes: int) -> int:
    """Enough sets that twice the cache's size is read before an input comes round again."""
    return 1 + max(math.ceil(2 * cache_bytes / input_bytes), 1)


class _Buffers:
    """Tensors of one shape, with poisoned guard bytes on both sides of each."""

    def __init__(self, count: int, shape: Shape, dtype: torch.dtype, device: str) -> None:
        size = math.prod(shape) * dtype.itemsize
        stride = (math.ceil(size / GUARD_BYTES) + 2) * GUARD_BYTES
        rows = torch.full((count, stride), POISON, dtype=torch.uint8, device=device)
        self.guards = rows[:, :GUARD_BYTES], rows[:, GUARD_BYTES + size :]
        data = rows[:, GUARD_BYTES : GUARD_BYTES + size]
        self.tensors = [row.view(dtype).view(shape) for row in data]

    def guards_hold(self) -> bool:
        return all(bool((guard == POISON).all()) for guard in self.guards)


class Workload:
    """`sets[i]` is random inputs followed by an output, which must come to `expected[i]`."""

    def __init__(self, problem: GpuProblem, device: str, cache_bytes: int) -> None:
        self.problem = problem
        dtype = getattr(torch, problem.pad.dtype)
        count = set_count(math.prod(problem.shapes[0]) * dtype.itemsize, cache_bytes)
        self._buffers = [_Buffers(count, shape, dtype, device) for shape in problem.shapes]
        self.sets = list(zip(*(buffers.tensors for buffers in self._buffers), strict=True))
        reference = torch_ops.OPERATIONS[problem.op].reference
        self.expected, self._tasks = [], []
        for *inputs, _ in self.sets:
            for x in inputs:
                x.uniform_(-0.5, 0.5) if dtype.is_floating_point else x.random_(0, POISON)
            self.expected.append(reference(problem.pad, *inputs))
            self._tasks.append(spec.Task(inputs, self.expected[-1], problem.tolerance))

    def poison(self, outputs: Sequence[Output]) -> None:
        """Make the outputs wrong, one for each set. One of another shape or type already is."""
        for output, task in zip(outputs, self._tasks, strict=True):
            if isinstance(output, tuple):
                for part in output:
                    part.fill_(math.nan)
            elif self._fits(output):
                check.poison(output, task)

    def fault(self, outputs: Sequence[Output]) -> str | None:
        """What is wrong with the outputs, one for each set, if anything is."""
        for output, task in zip(outputs, self._tasks, strict=True):
            output = torch.stack(output) if isinstance(output, tuple) else output
            if not self._fits(output):
                return f"the output is {output.dtype} of shape {tuple(output.shape)}"
            if difference := check.mismatch(output, task):
                return difference
        if not all(buffers.guards_hold() for buffers in self._buffers):
            return "it wrote outside its output"
        return None

    def _fits(self, output: Tensor) -> bool:
        own = self.sets[0][-1]
        return (output.shape, output.dtype) == (own.shape, own.dtype)
