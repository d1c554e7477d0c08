"""The C++ library's global functions, with their types.

A refusal is a `ScheduleError`, but for the questions that a plan asks, which return a `Refused`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tvm_ffi
from tvm.ir.transform import Pass
from tvm.s_tir import SBlock, Schedule
from tvm.s_tir.schedule import LoopRV, SBlockRV, Trace
from tvm.target import Target
from tvm.tirx import For, PrimFunc, Stmt
from tvm_ffi import Object


def _function(name: str) -> Any:
    return tvm_ffi.get_global_func(f"padsched.{name}")


# tir/
check_trace: Callable[[Trace], None] = _function("check_trace")
check_triple: Callable[[str], None] = _function("check_triple")
vector_bits: Callable[[Target], int] = _function("vector_bits")

# lift/
make_sum: Callable[[Any, Any, Any, Any], Any] = _function("make_sum")
expand_sums: Callable[[Stmt], Stmt] = _function("expand_sums")
unwrap_gradients: Callable[[PrimFunc], PrimFunc] = _function("unwrap_gradients")
axis_policies: Callable[[SBlock], Sequence[str]] = _function("axis_policies")
mark_window_loops: Callable[[PrimFunc], PrimFunc] = _function("mark_window_loops")

# analysis/
blocks_in_nests: Callable[[PrimFunc], Sequence[tuple[SBlock, Stmt]]] = _function("blocks_in_nests")
loops_around: Callable[[PrimFunc, SBlock], Sequence[For]] = _function("loops_around")
summarize_block: Callable[[PrimFunc, SBlock], Any] = _function("summarize_block")
data_types: Callable[[SBlock], Sequence[str]] = _function("data_types")
check_reads: Callable[[PrimFunc, SBlock], Sequence[Stmt]] = _function("check_reads")
arguments_may_overlap: Callable[[PrimFunc], bool | None] = _function("arguments_may_overlap")
is_dense_convolution: Callable[[int, int, int], bool] = _function("is_dense_convolution")
"""Given the filters and the channels of a group, and the taps of a channel."""
match_pad: Callable[[PrimFunc], Object | None] = _function("match_pad")

# transform/
inline_block: Callable[[PrimFunc, SBlock], Object] = _function("inline_block")
fold_block: Callable[[PrimFunc, SBlock], Object] = _function("fold_block")
split_into_sections: Callable[[PrimFunc], Sequence[tuple[PrimFunc, Sequence[Any]]]] = _function(
    "split_into_sections"
)
join_sections: Callable[[PrimFunc, Sequence[PrimFunc]], PrimFunc] = _function("join_sections")
with_plain_nests: Callable[[PrimFunc], PrimFunc] = _function("with_plain_nests")
unroll_window: Callable[[PrimFunc, SBlock], PrimFunc] = _function("unroll_window")
make_branchless: Callable[[PrimFunc], PrimFunc] = _function("make_branchless")
keep_values_exact: Callable[[PrimFunc], PrimFunc] = _function("keep_values_exact")
pin_reversed_divisions: Callable[[PrimFunc], PrimFunc] = _function("pin_reversed_divisions")
with_cuda_literals: Callable[[PrimFunc], PrimFunc] = _function("with_cuda_literals")
with_exact_literals: Callable[[PrimFunc], PrimFunc] = _function("with_exact_literals")
with_passable_arguments: Callable[[PrimFunc], PrimFunc] = _function("with_passable_arguments")
with_narrow_unsigned: Callable[[PrimFunc], PrimFunc] = _function("with_narrow_unsigned")
with_shallow_sums: Callable[[PrimFunc], PrimFunc] = _function("with_shallow_sums")
with_opencl_selects: Callable[[PrimFunc], PrimFunc] = _function("with_opencl_selects")
with_unaligned_arguments: Callable[[PrimFunc], PrimFunc] = _function("with_unaligned_arguments")
alignment_checks: Callable[[PrimFunc], Sequence[Stmt]] = _function("alignment_checks")
can_plan_buffers: Callable[[PrimFunc], bool] = _function("can_plan_buffers")
static_shared_bytes: Callable[[PrimFunc], int | None] = _function("static_shared_bytes")
with_wide_offsets: Callable[[PrimFunc], PrimFunc] = _function("with_wide_offsets")
overflow_checks: Callable[[PrimFunc], Sequence[Stmt]] = _function("overflow_checks")
with_cached_thread_count: Callable[[PrimFunc], PrimFunc] = _function("with_cached_thread_count")
restore_plain_loops: Callable[[PrimFunc], PrimFunc | None] = _function("restore_plain_loops")
with_assertions: Callable[[PrimFunc, Sequence[Stmt]], PrimFunc] = _function("with_assertions")
with_fallback: Callable[[PrimFunc, PrimFunc], PrimFunc] = _function("with_fallback")

# decompose/
report_regions: Callable[[PrimFunc, str | None], Sequence[Object]] = _function("report_regions")

# partition/
partition_loops: Callable[[PrimFunc, int], tuple[PrimFunc, Sequence[Object]]] = _function(
    "partition_loops"
)

# primitives/, and the calls of the public header
statement_of: Callable[[Schedule, SBlockRV | LoopRV], Any] = _function("statement_of")
find_block: Callable[[Schedule, SBlockRV | str], tuple[str, PrimFunc, SBlock]] = _function(
    "find_block"
)
decompose_and_record: Callable[
    [Schedule, SBlockRV | str, LoopRV | None], tuple[SBlockRV, Sequence[SBlockRV]]
] = _function("decompose_and_record")
can_decompose_padding: Callable[[Schedule, SBlockRV | str, LoopRV | None], bool] = _function(
    "can_decompose_padding"
)
set_loop_policy: Callable[[Schedule, LoopRV, int], None] = _function("set_loop_policy")
set_axis_policy: Callable[[Schedule, SBlockRV | str, int, int | str], None] = _function(
    "set_axis_policy"
)
replay: Callable[[Trace, Schedule], None] = _function("replay")
branchless_padding_pass: Callable[[], Pass] = _function("branchless_padding_pass")

# kernel/. Each takes a function, some of its blocks and a shape, and may return a `Refused`.
check_cpu_kernel = _function("check_cpu_kernel")
build_cpu_kernel = _function("build_cpu_kernel")
count_row_work = _function("count_row_work")
check_shifts = _function("check_shifts")
build_shifts = _function("build_shifts")
check_resize = _function("check_resize")
build_resize = _function("build_resize")
check_strips = _function("check_strips")
build_strips = _function("build_strips")
check_convolution = _function("check_convolution")
build_convolution = _function("build_convolution")
build_gpu_kernel = _function("build_gpu_kernel")
check_boxes = _function("check_boxes")
build_boxes = _function("build_boxes")
check_transpose_tiles = _function("check_transpose_tiles")
build_transpose_tiles = _function("build_transpose_tiles")
with_vector_math: Callable[[Stmt], Stmt] = _function("with_vector_math")
install_kernel: Callable[[PrimFunc, Sequence[SBlock], Stmt], PrimFunc] = _function("install_kernel")


def blocks(function: PrimFunc) -> list[SBlock]:
    """In order, from the root."""
    return [block for block, _ in blocks_in_nests(function)]
