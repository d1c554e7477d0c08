// The GPU kernel for a large window, which reads its input from a tile: see tile.h.
#pragma once

#include "analysis/sliding_window.h"
#include "kernel/gpu/layout.h"
#include "kernel/kernel.h"

namespace padsched {

// Refuses unless one of `stages` is a sliding window that fits shared memory. Before it may come
// the stage that computes its input, such as a pad, and after it one that reads each result once.
SlidingWindow CheckWindowTiles(const std::vector<BlockAnalysis>& stages, const GpuShape& shape);

Kernel BuildWindowTiles(const std::vector<BlockAnalysis>& stages, const GpuShape& shape);

}  // namespace padsched
