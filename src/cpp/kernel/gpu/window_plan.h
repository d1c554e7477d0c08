// How the threads of a block cover a box of a window's output, within the target's shared memory.
#pragma once

#include "analysis/sliding_window.h"
#include "kernel/gpu/layout.h"
#include "kernel/gpu/tile.h"

namespace padsched {

class WindowPlan {
 public:
  WindowPlan(const BlockAnalysis& stage, const SlidingWindow& window, const GpuShape& shape);

  Extents Box() const;
  // What iterator `i` adds to an index between the first and the last of its values in a box.
  int64_t Reach(const LinearIndex& index, size_t i) const;
  Extents InputBox() const;

  Extents cell;     // For each axis: the elements of a thread,
  Extents threads;  // and the threads of a block.

 private:
  double Bytes() const;
  bool Slides(size_t axis) const;
  // First the axis along which twice the outputs need the least input.
  std::vector<size_t> ByGain();

  const BlockAnalysis* stage_;
  const SlidingWindow* window_;
  Exprs sizes_;
};

}  // namespace padsched
