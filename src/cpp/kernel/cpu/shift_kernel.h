// Builds a CPU kernel for a roll whose shifts are in a tensor. Each shift is loaded once, outside
// the loops that it moves, which are then cut as they are for a scalar parameter.
#pragma once

#include "kernel/cpu/cpu_kernel.h"

namespace padsched {

// The number of outer loops that its shifts vary with.
size_t CheckShiftKernel(const BlockAnalysis& stage, const CpuShape& shape);

Kernel BuildShiftKernel(const BlockAnalysis& stage, const CpuShape& shape);

}  // namespace padsched
