// A resize finds its source in floating point, as `floor((w + 0.5) * 0.5 - 0.5)`. If the scale is a
// small fraction over a power of two, no step of that rounds, and it is `(2 * w - 1) // 4`.
#pragma once

#include "core/facts.h"
#include "lift/translator.h"

namespace padsched {

// Whether it holds a call of `floor`.
bool RoundsDown(const tir::Node& code);

// Restates each such index, and the fraction that is left beside it, in integers. The values stay
// the same, bit for bit, wherever `facts` hold.
tir::Stmt WithIntegerCoordinates(const tir::Stmt& code, const core::Facts& facts,
                                 Translator& translator);

}  // namespace padsched
