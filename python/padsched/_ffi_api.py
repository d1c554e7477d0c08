"""The C++ library's global functions, with their types."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tvm_ffi
from tvm.s_tir import SBlock, Schedule
from tvm.tirx import For, PrimFunc

Record = Mapping[str, Any]


def _function(name: str) -> Any:
    return tvm_ffi.get_global_func(f"padsched.{name}")


blocks: Callable[[PrimFunc], Sequence[SBlock]] = _function("blocks")
loops_around: Callable[[PrimFunc, SBlock], Sequence[For]] = _function("loops_around")
decompose_padding: Callable[[Schedule | None, PrimFunc, SBlock, int | None], Sequence[str]] = (
    _function("decompose_padding")
)
report_regions: Callable[[PrimFunc, str | None], Sequence[Record]] = _function("report_regions")
