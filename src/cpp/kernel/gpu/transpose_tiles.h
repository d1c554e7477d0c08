// The GPU kernel for a transpose, which turns its elements around in a tile of shared memory.
#pragma once

#include "kernel/gpu/block_grid.h"
#include "kernel/gpu/layout.h"
#include "kernel/kernel.h"

namespace padsched {

struct TransposePlan {
  Extents box;
  size_t read_axis;     // Along which the input is adjacent,
  size_t written_axis;  // and the output.

  // A row of the tile has an odd number of elements, so that a column spans all banks.
  int64_t RowStride() const { return box[written_axis] | 1; }
  int64_t TileSize() const { return box[read_axis] * RowStride(); }
};

// Refuses a stage that is no transpose, or whose tile does not fit shared memory.
TransposePlan CheckTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape);

// For a stage that reads its input along one axis and writes along another. The tile is filled
// along the first and emptied along the second, so that both its loads and its stores coalesce.
Kernel BuildTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape);

}  // namespace padsched
