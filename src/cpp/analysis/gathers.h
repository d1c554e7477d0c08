// Two kinds of stage whose indices are no plain arithmetic, and which still read in a pattern.
#pragma once

#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

// The positions of the iterators that `code` mentions, in ascending order.
std::vector<size_t> AxesIn(const tir::Node& code, const BlockAnalysis& stage);

// Whether `expr` loads nothing, rounds a coordinate down, and moves with exactly one iterator.
bool IsOfOneCoordinate(const tir::Expr& expr, const BlockAnalysis& stage);

// A resize weighs several elements around a coordinate that it works out in floating point. These
// are the axes that have one. A stage that picks a single element has none: a coordinate that
// LLVM rounds another way would then give another element.
std::vector<size_t> ResizedAxes(const BlockAnalysis& stage);

// The loads of a roll's shifts, such as `shift[n]` in `x[n, (i - shift[n]) % 64]`, with their
// casts. Each is in bounds at every iteration, and is the same along the axis that it moves.
std::vector<tir::Expr> LoadedShifts(const BlockAnalysis& stage);

}  // namespace padsched
