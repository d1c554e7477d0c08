// Turns one block that stores one value into a finished CPU kernel: threads, cuts and vectors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/block_analysis.h"
#include "kernel/cpu/vector_rows.h"
#include "partition/partition.h"

namespace padsched {

struct KernelShape {
  size_t parallel_loops = 0;  // The outer loops that threads share out,
  int64_t chunk = 0;          // and how many iterations of the next one make a task, if any.
  size_t row_loop = 0;        // The loop that is covered with vectors, along with those inside it.
  RowShape row;
  int interleaved = 1;  // The vectors that are computed tap by tap.
};

// The block must be unscheduled and spatial, and its body one store of a pure value.
tir::Function BuildCpuKernel(const BlockAnalysis& analysis, const KernelShape& shape,
                             const core::Machine& machine, std::vector<NestReport>& reports);

}  // namespace padsched
