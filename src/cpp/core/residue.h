// Tells whether two indices name the same place on a ring, as those of a circular pad do.
#pragma once

#include "core/expr.h"

namespace padsched::core {

// Whether `a - b` is a multiple of `period`, by its form alone. False means "not shown".
bool AreCongruent(const Expr& a, const Expr& b, const Expr& period);

}  // namespace padsched::core
