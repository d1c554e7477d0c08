// Keeps TVM's simplifier from changing the values of code that padsched has rewritten.
//
// Some of its rules are wrong for NaN, infinity, -0.0, rounding or integers that wrap around, and
// some throw. Code as the user wrote it hides their patterns behind boundary logic and buffers.
// A cut or a fold exposes them: a pad value becomes a literal, two taps of an edge become the same
// load, and two stages become one expression.
//
// These are all such rules of rewrite_simplify.cc, const_fold.h and `cast`, outside index types:
//
//   x + 0, x - 0, x * 0, 0 / x, 0 // x     lose -0.0 or NaN
//   x / 0, x % 0, unsigned 0 - 1           throw, even where they never run
//   any operation or cast of literals      is done unrounded, or throws if out of range
//   x - x, (x + y) - y, select(c, x, y) - y, x == x, x != x
//   !(x < y), x <= y || y < x, x < y || y < x, and `x < y` taken as false in an `else`
//   min(min(x, broadcast(y)), broadcast(z))   is regrouped, which moves a NaN
//   int32(x + 1) for a narrow or unsigned x   gets bounds as if it never wrapped around
//   unsigned or narrow x + y, x - y, x * y    may not wrap around: see wrap_around.h
//   c ? (d ? x : 0) : 0                    evaluates `d` outside `c`, and takes -0.0 for 0
#pragma once

#include "tir/stmt.h"

namespace padsched {

// Respells those patterns in forms that TVM leaves alone, and that LLVM and nvcc reduce exactly.
// It also applies SeparateBranches, ProtectRemainders and PinReversedDivisions.
// If `stmt` is the body of a block, `iterators` are the block's. A second run changes nothing.
tir::Stmt KeepValuesExact(const tir::Stmt& stmt, const std::vector<tir::Var>& iterators = {});

}  // namespace padsched
