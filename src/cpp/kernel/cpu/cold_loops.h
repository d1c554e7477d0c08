// Keeps LLVM from vectorizing a loop that seldom runs, which would take most of a kernel's build.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// TVM passes no hints on to LLVM, so each innermost loop counts by `i = min(i + 1, end)`, which
// LLVM does not take for a counter.
tir::Stmt KeepScalar(const tir::Stmt& code);

}  // namespace padsched
