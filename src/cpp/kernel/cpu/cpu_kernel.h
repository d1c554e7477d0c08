// Builds a CPU kernel: threads, cuts and vectors.
#pragma once

#include <cstdint>

#include "kernel/cpu/vector_rows.h"
#include "kernel/kernel.h"

namespace padsched {

struct CpuShape {
  size_t parallel_loops = 0;  // The outer loops that threads share out,
  int64_t chunk = 0;          // and how many iterations of the next one make a task, if any.
  size_t row_loop = 0;        // The loop that is covered with vectors, along with those inside it.
  RowShape row;
  int interleaved = 1;         // The vectors that are computed tap by tap.
  int64_t streamed_bytes = 0;  // A copy with this much output goes past the caches. 0 for never.
};

Kernel BuildCpuKernel(const BlockAnalysis& stage, const StagePart& part, const CpuShape& shape);

}  // namespace padsched
