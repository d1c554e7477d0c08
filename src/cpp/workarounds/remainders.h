// Keeps LLVM's loop vectorizer from taking a periodic index for a consecutive one.
//
// LLVM 22 reads `w % 4` as a counter of two bits. It may assume that this never wraps around, leave
// out the test of that assumption, and load `t[w % 4]` as `t[0:8]`. So a remainder by a power of
// two becomes `min(w % 4, w % 8 * 2)`. That has the same value, and is no counter to LLVM, which
// still works out the lanes of a vector from it.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// Respells what LLVM could vectorize: the statements of loops that hold no vector and are no GPU's.
// `iterators` are those of such loops around `code`.
tir::Stmt ProtectRemainders(const tir::Stmt& code, const std::vector<tir::Var>& iterators);

}  // namespace padsched
