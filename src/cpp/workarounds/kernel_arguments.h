// Keeps TVM from giving a GPU kernel an argument that its runtime cannot pass.
//
// TVM computes what two kernels have in common, such as `float16(n)`, once on the host. But its
// runtimes pass only int32, int64, uint32, float32 and float64, and raise an error at any other.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// An expression of another type that the host could compute is made to differ between kernels: one
// of its leaves is picked out of a shuffle with the kernel's number, which generates no code.
tir::Stmt WithPassableArguments(const tir::Stmt& code);

}  // namespace padsched
