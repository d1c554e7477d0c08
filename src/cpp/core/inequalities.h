// Fourier-Motzkin elimination over the integers, with each atom an independent unknown.
//
// Answers err on one side only: a system may be reported as solvable when it is not, and a bound
// may be loose. Rows that overflow, or that would make the system too large, are dropped.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/expr.h"

namespace padsched::core {

struct ConstantBounds {
  std::optional<int64_t> min;
  std::optional<int64_t> max;  // Inclusive.
};

// Whether no integers make every one of `non_negative` at least zero.
bool HasNoSolution(const std::vector<Expr>& non_negative);

// Bounds on `value` where every one of `non_negative` is at least zero.
ConstantBounds BoundsWhere(const Expr& value, const std::vector<Expr>& non_negative);

}  // namespace padsched::core
