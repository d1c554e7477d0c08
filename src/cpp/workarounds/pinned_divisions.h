// Hides divisors from the passes of TVM that mishandle them, at no cost when the code runs.
// For finished code only: the analysis does not see through the result.
#pragma once

#include <vector>

#include "tir/stmt.h"

namespace padsched {

// Keeps each division by a symbol under the tests that protect it. TVM hoists a repeated
// subexpression out of branches and past assertions, so an empty axis would trap before its check
// ran. It never moves a call, so the divisor goes into a `reinterpret` to its own type.
tir::Stmt PinDivisions(const tir::Stmt& code);

// The same for code that may still be scheduled, and so only for the divisions that TVM could move
// out of its loops: those that use none of `varying`.
tir::Stmt PinInvariantDivisions(const tir::Stmt& code, const std::vector<tir::Var>& varying);

// Keeps FlattenBuffer from simplifying an index that divides a falling value: it turns
// `(7 - i) // 3` into `i // -3 + 2`, which is `(6 - i) // 3`. A value falls with a variable that
// `code` defines, or with one of `iterators`. TVM gets divisions of sizes right.
tir::Stmt PinReversedDivisions(const tir::Stmt& code, const std::vector<tir::Var>& iterators = {});

}  // namespace padsched
