// The block of one piece of a decomposition.
#pragma once

#include <string>
#include <vector>

#include "decompose/plan.h"

namespace padsched {

// Stock primitives assume that an iterator starts at zero. So each one counts from its axis's
// `start`, which the body adds back: `pad[v + 2] = x[v]`.
struct PieceAxis {
  core::Expr start;
  core::Expr extent;
  core::Expr first = 0;    // Of the iterator, in the last resort that has no `start`.
  bool may_stray = false;  // Whether only a predicate keeps it within its extent.
};

std::vector<PieceAxis> AxesOf(const BlockAnalysis& analysis, const core::Region& region);

tir::Block BuildPieceBlock(const BlockAnalysis& analysis, const Decomposition::Piece& piece,
                           const std::vector<PieceAxis>& axes, bool clamps_reads);

// The block's body as it runs in `region`, in terms of the original iterators.
tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region);

}  // namespace padsched
