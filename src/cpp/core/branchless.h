// The cheapest equal form of an index that is not cut.
#pragma once

#include "core/expr.h"
#include "core/facts.h"

namespace padsched::core {

// Simplifies, and then replaces each remainder whose operand spans at most three periods by
// selects, and each select that picks the smaller or larger branch by a min or max.
Expr Branchless(const Expr& expr, const Facts& facts);

}  // namespace padsched::core
