// Rewrites each boundary index of a function into its cheapest equal form, and cuts nothing.
//
//   i < 1 ? 1 - i : i > 8 ? 15 - i : i - 1   ->   max(1 - i, min(i - 1, 15 - i))
//   (i + 7) % 8, for i in [0, 10)            ->   two selects
//   c % 8, for c in [0, 8)                   ->   c
//
// It trusts loop bounds, branches and the domains of block iterators, and nothing else.
#pragma once

#include "lift/translator.h"

namespace padsched {

// For code in which `facts` hold.
tir::Stmt MakeBranchless(const tir::Stmt& code, const core::Facts& facts, Translator& translator);

// A function with nothing to gain is returned as it came.
tir::Function MakeBranchless(const tir::Function& function);

}  // namespace padsched
