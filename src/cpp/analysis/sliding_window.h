// Recognises a window that slides over one input, so that nearby outputs read the same elements.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// Nothing unless WindowSize takes the block, and its windows overlap. Each index of that input is
// then a sum of fixed multiples of the block's iterators.
std::optional<tir::Buffer> InputOfSlidingWindow(const BlockAnalysis& stage);

}  // namespace padsched
