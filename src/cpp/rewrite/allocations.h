// Compares the memory that two versions of a function take once TVM has lowered them.
#pragma once

#include <optional>
#include <string>

#include "tir/stmt.h"

namespace padsched::rewrite {

// Describes a buffer that is larger in `after` than in `before`. Both come from PlanAllocations.
// Symbolic sizes are compared at several values, small and large.
std::optional<std::string> FindGrownBuffer(const tir::Function& before, const tir::Function& after);

}  // namespace padsched::rewrite
