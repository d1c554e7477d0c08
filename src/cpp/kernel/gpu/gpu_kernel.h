// Builds a GPU kernel whose threads work on their own, with no barrier.
#pragma once

#include "kernel/gpu/layout.h"
#include "kernel/kernel.h"

namespace padsched {

Kernel BuildGpuKernel(const BlockAnalysis& stage, const StagePart& part, const GpuShape& shape);

}  // namespace padsched
