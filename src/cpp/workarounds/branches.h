// Keeps TVM from hoisting a test out of one arm of a branch, and over the other arm too.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// In `for ...: if a: (if b: S) else: T`, HoistIfThenElse puts an invariant `b` around the whole
// loop, and loses T. It takes care around a sequence, so this gives `if a: ...; if not a: ...`.
// `is_in_loop` says whether a loop that is not bound to threads may be the next one around `code`.
tir::Stmt SeparateBranches(const tir::Stmt& code, bool is_in_loop);

}  // namespace padsched
