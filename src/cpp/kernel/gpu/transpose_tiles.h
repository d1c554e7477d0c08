// The GPU kernel for a transpose, which turns its elements around in a tile: see tile.h.
#pragma once

#include "kernel/gpu/layout.h"
#include "kernel/gpu/tile.h"
#include "kernel/kernel.h"

namespace padsched {

struct TransposePlan {
  Extents extents;            // Of a tile.
  std::vector<size_t> order;  // In which its axes are filled.
};

// Refuses a stage that is no transpose, or whose tile does not fit shared memory.
TransposePlan CheckTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape);

// For a stage that reads its input along one axis and writes along another. The tile is filled
// along the first and emptied along the second, so that both its loads and its stores coalesce.
Kernel BuildTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape);

}  // namespace padsched
