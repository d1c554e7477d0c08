// What a sweep reads, what it costs, and the cell that each thread takes of it, for any box.
#pragma once

#include "kernel/gpu/block_grid.h"
#include "kernel/gpu/layout.h"
#include "kernel/gpu/sweeps.h"

namespace padsched {

// A longer row of a window stays a loop.
constexpr int64_t kMostUnrolledTaps = 32;

// How a sweep reads one buffer in its interior: for each axis of that, along which of its own.
struct Footprint {
  tir::Buffer buffer;
  std::vector<std::optional<std::pair<size_t, Reach>>> steps;
  std::optional<size_t> sweep;  // That which has it in a tile.
};

struct Outline {
  Exprs sizes;
  std::vector<Footprint> reads;
  double slots;  // The instructions for one position.
  Extents cell;
  size_t column = 0;  // The axis along which a cell's vectors run,
  int64_t shift = 0;  // and what its loads add to a position there.
};

Outline OutlineOf(const BoxProgram& program, size_t sweep, const GpuShape& shape);

// How far apart its taps lie along the axis.
int64_t HaloOf(const Outline& outline, size_t axis);

}  // namespace padsched
