// Builds one kernel for a chain of stages. Each task is a strip, with small buffers of its own.
#pragma once

#include "kernel/cpu/cpu_kernel.h"
#include "kernel/cpu/strip_plan.h"

namespace padsched {

struct StripShape {
  std::vector<CpuShape> stages;  // Their threads and straight steps are ignored.
  int64_t bytes = 1;             // What a strip should keep between its stages.
};

// See PlanStrips for what it refuses.
StripPlan CheckStripKernel(const std::vector<BlockAnalysis>& stages, const StripShape& shape);

Kernel BuildStripKernel(const std::vector<BlockAnalysis>& stages, const StripShape& shape);

}  // namespace padsched
