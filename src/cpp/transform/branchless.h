// Rewrites each boundary index of a function into its cheapest equal form, and cuts nothing.
//
//   if_then_else(i < 1, 1 - i, if_then_else(i > 8, 15 - i, i - 1))  ->  max(1 - i, min(i - 1, 15 -
//   i)) (i + 7) % 8, for i in [0, 10)                                   ->  two selects c % 8, for
//   c in [0, 8)                                          ->  c
//
// It trusts loop bounds, branches and the domains of block iterators, and nothing else.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// A function with nothing to gain is returned as it came.
tir::Function MakeBranchless(const tir::Function& function);

}  // namespace padsched
