// A roll reads `x[(i - shift) % n]`, where the shift may be of any size and sign. With
// `r = shift % n`, that is `i - r + n` before `r` and `i - r` from there on. Both pieces are plain
// copies, and the one division is outside the loop.
#pragma once

#include "core/nest.h"
#include "lift/translator.h"

namespace padsched {

// Restates each such index, for a shift that is known only at run time. `facts` hold in `code`.
tir::Stmt WithRollsInTwoPieces(const tir::Stmt& code, const std::vector<core::Iterator>& axes,
                               const core::Facts& facts, Translator& translator);

}  // namespace padsched
