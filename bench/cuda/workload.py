"""A task's buffers on the device, in enough copies to defeat the cache, and their check."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from bench.cuda import torch_ops
from bench.cuda.cases import OPERATIONS, Shape, Task

# A NaN in every float type, and a byte that no uint8 input holds.
POISON = 0xFF
# Also the alignment of each buffer, which is that of torch's own allocations.
GUARD_BYTES = 512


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

    def __init__(self, task: Task, device: str, cache_bytes: int) -> None:
        self.task = task
        dtype = getattr(torch, task.pad.dtype)
        count = set_count(math.prod(task.shapes[0]) * dtype.itemsize, cache_bytes)
        self._buffers = [_Buffers(count, shape, dtype, device) for shape in task.shapes]
        self.sets = list(zip(*(buffers.tensors for buffers in self._buffers), strict=True))
        reference = torch_ops.OPERATIONS[task.op].reference
        self.expected = []
        for *inputs, _ in self.sets:
            for x in inputs:
                x.uniform_(-0.5, 0.5) if dtype.is_floating_point else x.random_(0, POISON)
            self.expected.append(reference(task.pad, *inputs))

    def fault(self, outputs: Sequence[Tensor]) -> str | None:
        """What is wrong with the outputs, one for each set, if anything is."""
        tolerance = OPERATIONS[self.task.op].tolerance
        for output, expected, (*_, own) in zip(outputs, self.expected, self.sets, strict=True):
            if (output.shape, output.dtype) != (own.shape, own.dtype):
                return f"the output is {output.dtype} of shape {tuple(output.shape)}"
            if tolerance is None:
                right = _bits(output) == _bits(expected)
            else:
                right = (output - expected).abs() <= tolerance
            if not right.all():
                wrong = right.numel() - int(right.count_nonzero())
                return f"{wrong} of {right.numel()} elements are wrong"
        if not all(buffers.guards_hold() for buffers in self._buffers):
            return "it wrote outside its output"
        return None


def _bits(tensor: Tensor) -> Tensor:
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.view(integer[tensor.dtype.itemsize])


def poison(outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        output.fill_(math.nan if output.dtype.is_floating_point else POISON)
