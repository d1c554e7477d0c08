// Recognises a reduction over a small window.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// The most terms that a window may have.
constexpr int64_t kMaxWindow = 256;

// The number of terms, if the block is an unscheduled reduction that UnrollWindow takes.
std::optional<int64_t> WindowSize(const BlockAnalysis& analysis);

// The one place where an update reads the value so far.
std::optional<tir::Load> Accumulator(const tir::Store& update);

}  // namespace padsched
