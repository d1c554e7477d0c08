// Keeps TVM's simplifier from changing float results in code that a cut has specialized.
//
// It rewrites `0 * x` to 0, `0 + x` to x and `(a + b) - b` to a, which is wrong for NaN, infinity,
// -0.0 and rounding. Uncut code hides such patterns behind its boundary logic. A cut exposes them:
// a pad value becomes a literal, and two taps of a reflected edge become the same load.
#pragma once

#include "tir/stmt.h"

namespace padsched::rewrite {

// Respells those patterns in forms that TVM leaves alone, and that LLVM reduces exactly.
tir::Stmt KeepFloatsExact(const tir::Stmt& stmt);

}  // namespace padsched::rewrite
