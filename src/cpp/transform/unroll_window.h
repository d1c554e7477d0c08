// Turns a reduction over a small window into one expression, in the same order.
#pragma once

#include <cstdint>
#include <optional>

#include "analysis/block_analysis.h"

namespace padsched {

// `y = 0; for r in range(2): y = y + x[r]` becomes `y = 0 + x[0] + x[1]`.
tir::Function UnrollWindow(const BlockAnalysis& analysis);

}  // namespace padsched
