"""Memory between pages that cannot be accessed, so that a stray read or write is a crash."""

import ctypes
import math
import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import tvm
import tvm_ffi

_ALIGNMENT = 64
_POISON = 0xA7
_NO_ACCESS = 0
_VM_ALLOCATOR = "vm.builtin.alloc_tensor"
_protect = ctypes.CDLL(None).mprotect


@dataclass(frozen=True)
class Placement:
    """Where an array lies between its two guard pages."""

    at_end: bool = False
    is_aligned: bool = True
    """To 64 bytes, or else only to an element. Only then can every array touch the last guard."""


class Guarded:
    """`size` poisoned bytes, as near to one guard page as their alignment lets them be."""

    def __init__(self, size: int, itemsize: int, placement: Placement) -> None:
        page = mmap.PAGESIZE
        room = -(-(size + itemsize) // page) * page
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
        for start in (0, page + room):
            address = ctypes.c_void_p(whole.ctypes.data + start)
            assert _protect(address, ctypes.c_size_t(page), _NO_ACCESS) == 0
        inside = whole[page:-page]
        inside[:] = _POISON
        alignment = _ALIGNMENT if placement.is_aligned else itemsize
        first = 0 if placement.is_aligned else itemsize
        start = (room - size) // alignment * alignment if placement.at_end else first
        self._bytes = inside[start : start + size]
        self._slack = inside[:start], inside[start + size :]

    def array(self, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        return self._bytes[: math.prod(shape) * dtype.itemsize].view(dtype).reshape(shape)

    def is_intact(self) -> bool:
        return all((part == _POISON).all() for part in self._slack)


def as_argument(value: Any) -> Any:
    """An array as a tensor on the same memory, however it is aligned. A scalar stays as it is."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype != ml_dtypes.bfloat16:
        return tvm_ffi.from_dlpack(value)
    return tvm_ffi.from_dlpack(value.view("uint16"))._create_view(value.shape, "bfloat16")


class _VmAllocator:
    """Takes the place of TVM's in each Relax VM that is made later."""

    def __init__(self) -> None:
        self.placement: Placement | None = None
        self.spaces: list[Guarded] = []
        self._stock = tvm.get_global_func(_VM_ALLOCATOR)
        tvm_ffi.register_global_func(_VM_ALLOCATOR, self._allocate, override=True)

    def _allocate(self, storage: Any, offset: int, shape: Any, dtype: Any, *rest: Any) -> Any:
        if self.placement is None:
            return self._stock(storage, offset, shape, dtype, *rest)
        shape, dtype = tuple(shape), np.dtype(str(dtype))
        space = Guarded(math.prod(shape) * dtype.itemsize, dtype.itemsize, self.placement)
        self.spaces.append(space)
        return as_argument(space.array(shape, dtype))


vm_allocator = cache(_VmAllocator)


@contextmanager
def guarded_vm_tensors(placement: Placement | None) -> Iterator[list[Guarded]]:
    """Gives guard pages to the tensors that a VM makes, and lists them. None leaves them to TVM."""
    allocator = vm_allocator()
    allocator.placement, allocator.spaces = placement, []
    try:
        yield allocator.spaces
    finally:
        allocator.placement, allocator.spaces = None, []
