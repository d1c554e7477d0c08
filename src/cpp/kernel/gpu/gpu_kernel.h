// Turns one block that stores one value into a finished GPU kernel: one launch, with no barrier.
#pragma once

#include "kernel/gpu/layout.h"

namespace padsched {

// The block must be unscheduled and spatial, and its body one store of a pure value.
tir::Function BuildGpuKernel(const BlockAnalysis& analysis, const GpuShape& shape,
                             std::vector<NestReport>& reports);

}  // namespace padsched
