// Recognises a window that slides over one input, so that nearby outputs read the same elements.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// An index that is `start` plus a fixed multiple of each of a block's iterators.
struct LinearIndex {
  core::Expr start;
  std::vector<int64_t> slopes;
};

struct SlidingWindow {
  tir::Buffer input;
  std::vector<LinearIndex> indices;  // Of all its loads.
};

// Nothing unless WindowSize takes the block, and its windows overlap.
std::optional<SlidingWindow> MatchSlidingWindow(const BlockAnalysis& stage);

}  // namespace padsched
