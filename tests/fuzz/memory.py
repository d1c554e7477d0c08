"""Memory between pages that cannot be accessed, so that a stray read or write is a crash."""

import ctypes
import mmap

import numpy as np

_ALIGNMENT = 64
_POISON = 0xA7
_NO_ACCESS = 0


class Fenced:
    """`size` poisoned bytes, against one fence or as near to the other as TVM's alignment lets."""

    def __init__(self, size, at_end):
        page = mmap.PAGESIZE
        room = -(-size // page) * page
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        for start in (0, page + room):
            address = ctypes.c_void_p(whole.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), _NO_ACCESS) == 0
        inside = whole[page:-page]
        inside[:] = _POISON
        start = (room - size) // _ALIGNMENT * _ALIGNMENT if at_end else 0
        self._bytes = inside[start : start + size]
        self._slack = inside[:start], inside[start + size :]

    def array_like(self, array):
        return self._bytes[: array.nbytes].view(array.dtype).reshape(array.shape)

    def is_intact(self):
        return all((part == _POISON).all() for part in self._slack)
