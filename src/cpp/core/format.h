// Expressions as text, in Python's syntax, for reports and errors.
#pragma once

#include <functional>
#include <string>

#include "core/expr.h"

namespace padsched::core {

using SymbolNames = std::function<std::string(SymbolId)>;

std::string Format(const Expr& expr, const SymbolNames& names);
std::string Format(const Cond& cond, const SymbolNames& names);

// Splits `expr` into `first - second`, with no negative coefficient in either.
std::pair<Expr, Expr> SplitBySign(const Expr& expr);

}  // namespace padsched::core
