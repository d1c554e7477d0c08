// Elementary functions of float32 as plain arithmetic, which runs on whole vectors.
//
// LLVM calls the C library once for each lane. A vector library such as SLEEF or libmvec would have
// to be present wherever an exported kernel is loaded, so the formulas are written into the kernel.
// Each result is within 2 ULP of the true value, with or without fused multiply-adds.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// Whether it is `exp`, `log`, `tanh`, `sigmoid`, `erf`, `sin`, `cos` or `pow`, of float32 or of
// float16, which is computed as float32.
bool HasVectorFormula(const tir::Call& call);

// Replaces each such call on vectors. On scalars it replaces those that TVM would approximate more
// roughly than the bound, and leaves the rest to the C library.
tir::Stmt WithVectorMath(const tir::Stmt& code);

}  // namespace padsched
