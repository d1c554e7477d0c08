// Hides divisors from the passes of TVM that mishandle them, at no cost when the code runs.
// For finished code only: the analysis does not see through the result.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// Keeps each division by a symbol under the tests that protect it. TVM hoists a repeated
// subexpression out of branches and past assertions, so an empty axis would trap before its check
// ran. It never moves a call, so the divisor goes into a `reinterpret` to its own type.
tir::Stmt PinDivisions(const tir::Stmt& code);

// Keeps FlattenBuffer from simplifying an index that divides a falling value: it turns
// `(7 - i) // 3` into `i // -3 + 2`, which is `(6 - i) // 3`.
tir::Stmt PinReversedDivisions(const tir::Stmt& code);

}  // namespace padsched
