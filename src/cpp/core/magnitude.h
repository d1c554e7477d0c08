// How large the numbers can get while an expression is evaluated.
#pragma once

#include <functional>

#include "core/expr.h"

namespace padsched::core {

// A bound on the absolute value of `expr`, of each operand in it and of each partial sum.
double PeakMagnitude(const Expr& expr, const std::function<double(SymbolId)>& bound);

}  // namespace padsched::core
