// The grid of a kernel in which each block of threads takes a box of the output.
//
// If all that a block loads lies in the interior, it runs with no boundary logic. A barrier stands
// under no condition, as WGSL and TVM both demand.
#pragma once

#include <numeric>

#include "analysis/decisions.h"
#include "kernel/gpu/launch.h"

namespace padsched {

using Extents = std::vector<int64_t>;

inline int64_t Volume(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

Exprs ExtentsOf(const BlockAnalysis& stage);

struct BlockBox {
  Exprs origin;
  core::Cond exists;
};

// The boxes of `extents` that cover `sizes`, along each axis, and the corner of one of them.
Exprs CountBoxes(const Exprs& sizes, const Extents& extents, const Launch& launch);
Exprs CornerOfBox(const core::Expr& number, const Exprs& sizes, const Extents& extents,
                  const Launch& launch, Registers& registers);

// Sets the grid, with a block for each box of `extents` that covers `sizes`.
BlockBox PlaceBoxes(const Exprs& sizes, const Extents& extents, int64_t threads, Launch& launch,
                    Registers& registers);

NestReport ReportOfBlocks(const BlockAnalysis& source);

}  // namespace padsched
