// What TVM would print wrongly, or not at all, in OpenCL C, Metal, WGSL or CUDA.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// TVM prints a float with seven digits, and WGSL has no literal for infinity, NaN or the least
// int32. Each literal that this would change is spelt by its bits.
tir::Stmt WithExactLiterals(const tir::Stmt& code);

// For CUDA that is needed only of an infinity or a NaN in bfloat16 or in 8 bits.
tir::Stmt WithCudaLiterals(const tir::Stmt& code);

// The same code with int32 for each int64, for a kernel in which all of those are known to fit.
tir::Stmt WithNarrowIndices(const tir::Stmt& code);

// OpenCL C's `select` is ambiguous for arithmetic on 8 or 16 bits, which C does as `int`. This
// picks in int32 instead. It also divides and compares there, as TVM spells a signed division with
// a `select`, and `x < 100` as `x // 100 < 1`.
tir::Stmt WithWideSelects(const tir::Stmt& code);

// OpenCL C's `select` of vectors reads the top bit of each test, and TVM gives it a 1 where all
// lanes share the test. This branches instead, in each vectorized loop.
tir::Stmt WithoutVectorSelects(const tir::Stmt& code);

// Clang takes 256 nested brackets, which a long sum exceeds. This names a part of it now and then.
tir::Stmt WithShallowSums(const tir::Stmt& code);

// KeepValuesExact does uint32 arithmetic in 64 bits. This does it in int32, which wraps in WGSL.
tir::Stmt WithNarrowUnsigned(const tir::Stmt& code);

}  // namespace padsched
