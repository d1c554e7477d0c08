// Chooses the box of a block, and with it the cell of each thread and the size of each tile.
//
// A large box repeats little of its neighbours' work, but idles at a ragged end and may not fit
// shared memory. Each box that the threads can form gets an estimate in issue slots, and the least
// is taken. No value depends on the estimate, apart from the order of a reduction's terms.
#pragma once

#include "kernel/gpu/block_grid.h"
#include "kernel/gpu/layout.h"
#include "kernel/gpu/sweeps.h"

namespace padsched {

// Positions count from the corner of the box, times the scale of their span.
struct SweepPlan {
  Extents cell;   // The positions that one thread takes at a time.
  Extents cells;  // Whole cells cover the span, and may stick out of it,
  Extents start;  // from this position on.
  // Its tiles also have room for what the cells of later sweeps read beyond the span.
  Extents tile_start;
  Extents tile;
};

struct BoxPlan {
  Extents box;
  std::vector<SweepPlan> sweeps;
  int64_t threads = 1;  // One for each cell of the last sweep, or without a reduction maybe more.
  bool beats_a_kernel_each = true;
};

// Refuses if no box fits shared memory.
BoxPlan PlanBox(const BoxProgram& program, const GpuShape& shape);

// The blocks with which a reduction fills a GPU. One that has a quarter of them shares no total.
constexpr int64_t kEnoughBlocks = 2048;

// How many blocks share each total, given the boxes along the axes that stay and along the others.
core::Expr PartsOfTotal(const core::Expr& kept_boxes, const core::Expr& reduced_boxes);

}  // namespace padsched
