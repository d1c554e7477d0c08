// Builds one kernel for a chain of stages. Each task is a strip, with small buffers of its own.
#pragma once

#include "kernel/cpu/cpu_kernel.h"

namespace padsched {

// With a shape for each stage, whose threads and straight steps are ignored. See PlanStrips for
// what it refuses.
Kernel BuildStripKernel(const std::vector<BlockAnalysis>& stages,
                        const std::vector<CpuShape>& shapes);

}  // namespace padsched
