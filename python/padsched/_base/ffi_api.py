"""The C++ library's global functions, with their types."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tvm_ffi
from tvm.s_tir import SBlock, Schedule
from tvm.tirx import For, PrimFunc, Stmt

Record = Mapping[str, Any]


def _function(name: str) -> Any:
    return tvm_ffi.get_global_func(f"padsched.{name}")


blocks: Callable[[PrimFunc], Sequence[SBlock]] = _function("blocks")
blocks_in_nests: Callable[[PrimFunc], Sequence[tuple[SBlock, Stmt]]] = _function("blocks_in_nests")
loops_around: Callable[[PrimFunc, SBlock], Sequence[For]] = _function("loops_around")
decompose_padding: Callable[[Schedule | None, PrimFunc, SBlock, int | None], Sequence[str]] = (
    _function("decompose_padding")
)
report_regions: Callable[[PrimFunc, str | None], Sequence[Record]] = _function("report_regions")
match_pad: Callable[[PrimFunc], Record | None] = _function("match_pad")

# Those that cut loops return the new function and a record for each loop nest.
Cut = tuple[PrimFunc, Sequence[Record]]
partition_loops: Callable[[PrimFunc, int], Cut] = _function("partition_loops")
build_cpu_kernel: Callable[[PrimFunc, SBlock, Mapping[str, int]], Cut] = _function(
    "build_cpu_kernel"
)
build_gpu_kernel: Callable[[PrimFunc, SBlock, Mapping[str, int]], Cut] = _function(
    "build_gpu_kernel"
)
make_branchless: Callable[[PrimFunc], PrimFunc] = _function("make_branchless")
summarize_block: Callable[[PrimFunc, SBlock], Record] = _function("summarize_block")
check_reads: Callable[[PrimFunc, SBlock], Sequence[Stmt]] = _function("check_reads")
prepend: Callable[[PrimFunc, Sequence[Stmt]], PrimFunc] = _function("prepend")
arguments_may_overlap: Callable[[PrimFunc], bool | None] = _function("arguments_may_overlap")
with_fallback: Callable[[PrimFunc, PrimFunc], PrimFunc] = _function("with_fallback")
keep_values_exact: Callable[[PrimFunc], PrimFunc] = _function("keep_values_exact")
unroll_window: Callable[[PrimFunc, SBlock], PrimFunc] = _function("unroll_window")
make_sum: Callable[[Any, Any, Any, Any], Any] = _function("make_sum")
expand_sums: Callable[[Stmt], Stmt] = _function("expand_sums")
unwrap_gradients: Callable[[PrimFunc], PrimFunc] = _function("unwrap_gradients")
inline_block: Callable[[PrimFunc, SBlock], PrimFunc | str] = _function("inline_block")

boundary_iterators: Callable[[PrimFunc, SBlock], Sequence[int]] = _function("boundary_iterators")
restore_plain_loops: Callable[[PrimFunc], PrimFunc | None] = _function("restore_plain_loops")
