// Checks that a pad's loads stay inside their buffer.
//
// A piecewise-linear index is extreme at the ends of its pieces, so those iterations are the ones
// examined: the ends of each axis and both sides of each cut point.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/cut.h"
#include "core/nest.h"

namespace padsched::core {

// One index of one load, at one iteration.
struct ReadCheck {
  size_t axis = 0;
  Substitution iteration;
  Expr index;
  Cond reached;    // The iteration exists, and its guards let the load run.
  Cond in_bounds;  // Evaluated from left to right, it never divides by zero.
  bool always_fails = false;
};

// The checks that `facts` do not prove. `cuts` has one entry for each of `axes`. A check is
// left out, with no attempt at a proof, if `is_excused` says so of its `in_bounds`.
std::vector<ReadCheck> UnprovedReads(const Access& load, const std::vector<Expr>& shape,
                                     const std::vector<Iterator>& axes,
                                     const std::vector<std::optional<Cut>>& cuts,
                                     const Facts& facts,
                                     const std::function<bool(const Cond&)>& is_excused = nullptr);

}  // namespace padsched::core
