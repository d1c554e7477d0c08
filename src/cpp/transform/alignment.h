// TVM takes each argument to be aligned to 64 bytes, and a call does not check that.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// The function, with arguments that need only be aligned to their elements. For a CPU, whose
// vectors may lie anywhere.
tir::Function WithUnalignedArguments(const tir::Function& function);

// Assertions that each argument is aligned to the widest vector or word that is accessed in it.
std::vector<tir::Stmt> AlignmentChecks(const tir::Function& function);

}  // namespace padsched
