// How the elements of a block are assigned to GPU threads, and which axes are cut by block.
//
//   flat   Each thread takes one aligned vector of the output, even where that runs over the end of
//          a row. Every store is full, at any row length. For pads and other single loads,
//          and for stencils on bytes whose rows are not whole words.
//   cells  Each thread takes a box of a few rows and columns, so that the taps of a stencil share
//          their loads. Threads follow the boxes in row-major order.
//   tiles  As cells, but each block of threads takes a box too, and so lies in the interior or not.
#pragma once

#include "analysis/block_analysis.h"
#include "analysis/decisions.h"
#include "kernel/gpu/limits.h"

namespace padsched {

struct GpuShape {
  int threads = 1;  // The most in one block.
  int vector_bytes = 16;
  int lanes = 1;  // The most adjacent elements for one thread. A power of two.
  int rows = 1;   // The most rows for one thread.
  bool is_stencil = false;
  int shifted_lanes = 0;  // Those of a thread that shifts words, or 0: see flat_threads.h.
  GpuLimits limits;
};

constexpr int64_t kWarp = 32;

struct GpuLayout {
  enum class Kind : uint8_t { kFlat, kCells, kTiles };
  Kind kind = Kind::kFlat;
  int64_t threads = 1;
  int64_t lanes = 1;          // For kFlat: the elements of a thread,
  size_t first_row_axis = 0;  // and where the axes start that make a row at least that long.
  std::vector<int64_t> cell;  // For each axis: the elements of a thread,
  std::vector<int64_t> tile;  // and the threads of a block.
  // Each entry is one branch, on whether a block lies in the interior of all of these axes.
  std::vector<std::vector<size_t>> cuts;
  bool last_cut_is_auto = false;  // Then it is not made within the edges of the others.
};

// Refuses an ALWAYS that has nothing to cut.
GpuLayout PlanGpuLayout(const BlockAnalysis& analysis, const GpuShape& shape, NestReport& report);

}  // namespace padsched
