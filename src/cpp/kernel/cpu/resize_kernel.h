// Builds a CPU kernel for a resize by any scale, of fixed or symbolic size.
//
// Whatever follows from one axis's coordinate, such as a clamped index or a weight, goes into a
// table. That leaves no boundary logic in the loops. A bilinear resize then reads
//
//   line(r)[x] = in[r, left[x]] * a[x] + in[r, right[x]] * b[x]
//   out[y, x] = line(top[y])[x] * c[y] + line(bottom[y])[x] * d[y]
//
// Neighbouring rows need the same lines, so each task keeps the last few. Every element is computed
// by the operations that the stage has, in their order. Channels that come last fill vectors,
// and other loops are left to the compiler.
#pragma once

#include <cstdint>

#include "kernel/kernel.h"

namespace padsched {

struct ResizeShape {
  int64_t task_elements = 0;  // About how many outputs make a thread's task. 0 for no threads.
  int lanes = 1;
};

// The axes that it resizes.
std::vector<size_t> CheckResizeKernel(const BlockAnalysis& stage);

Kernel BuildResizeKernel(const BlockAnalysis& stage, const ResizeShape& shape);

}  // namespace padsched
