// The GPU kernel for a large window, which reads its input from a tile: see tile.h.
#pragma once

#include "kernel/gpu/layout.h"
#include "kernel/kernel.h"

namespace padsched {

// `stages` has a sliding window at `position`. Before it may come the stage that computes its
// input, such as a pad, and after it one that reads each of its results once, such as a bias.
Kernel BuildWindowTiles(const std::vector<BlockAnalysis>& stages, size_t position,
                        const GpuShape& shape);

}  // namespace padsched
