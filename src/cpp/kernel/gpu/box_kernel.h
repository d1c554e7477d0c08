// One GPU kernel for a group of stages: a chain, several outputs, a large window or a reduction.
// Each block takes a box of the result, and runs the group's sweeps on it: see sweeps.h.
//
// With a reduction, a block goes through the boxes along the reduced axes. If that would leave too
// few blocks, each takes a part of those boxes, and a second, small kernel of the same kind reduces
// the totals of the parts. There are no atomics, so the order is the same in every run.
#pragma once

#include "kernel/gpu/box_plan.h"
#include "kernel/kernel.h"

namespace padsched {

// See PlanSweeps and PlanBox for what it refuses.
BoxPlan CheckBoxKernel(const std::vector<BlockAnalysis>& stages, const GpuShape& shape);

Kernel BuildBoxKernel(const std::vector<BlockAnalysis>& stages, const GpuShape& shape);

}  // namespace padsched
