// TVM works out an offset, and the size of an allocation, in the type of the buffer's sizes. With
// symbolic int32 sizes, those overflow at 2^31 elements. A kernel's flat views have int64 sizes.
#pragma once

#include <vector>

#include "tir/stmt.h"

namespace padsched {

// The function, with a 64-bit offset for each access of such an argument, and 64-bit sizes for
// each buffer of its own that a kernel uses.
tir::Function WithWideOffsets(const tir::Function& function);

// Assertions that each offset, allocation and loop that is counted in int32 fits.
std::vector<tir::Stmt> OverflowChecks(const tir::Function& function);

}  // namespace padsched
