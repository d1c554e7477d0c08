// Recognises a reduction over whole axes, such as a norm or a row's maximum, whose terms may be
// shared out and combined in another order.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

using AxisOrder = std::vector<std::optional<size_t>>;

struct Total {
  tir::Expr start;  // Combining it once more changes no total.
  tir::Var so_far;
  tir::Var added;
  tir::Expr formula;  // Of those two.

  tir::Expr Combine(const tir::Expr& a, const tir::Expr& b) const;
};

struct LongReduction {
  Total total;
  tir::Expr term;
  // For each axis of an input that all of the block's iterators walk, the one that walks it, if
  // any. Those of a single value are left out. A correlation's shifts stand among them.
  AxisOrder order;
};

// Nothing for a window or a product of matrices, in which several outputs read each element. The
// exception is a long correlation with few shifts, such as the gradient of a depthwise filter.
std::optional<LongReduction> MatchLongReduction(const BlockAnalysis& stage);

}  // namespace padsched
