// Cut points: where one iterator enters and leaves the interior.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/expr.h"
#include "core/facts.h"
#include "core/nest.h"

namespace padsched::core {

// `symbol >= value` if `is_begin`, and otherwise `symbol < value`.
struct Limit {
  Expr value;
  bool is_begin = false;
};

// Rearranges `constraint >= 0`, if it is monotonic in the symbol.
std::optional<Limit> SolveFor(SymbolId symbol, const Expr& constraint);

// A lower bound on `expr` over all values of `inner`, which runs from outermost to innermost.
std::optional<Expr> WorstCase(const Expr& expr, const std::vector<Iterator>& inner);

enum class Side : uint8_t { kBefore, kInterior, kAfter };

struct Part {
  Side side = Side::kInterior;
  Interval range;  // Never of negative extent.
  Cond holds;      // Of each iteration in it. Plainer than `range`, whose ends may be clamped.
};

struct Cut {
  // In loop order. They tile the iterator's range for every value of every symbol, and none is
  // provably empty.
  std::vector<Part> parts;
  // The interior's ends before they are clamped into the iterator's range.
  Interval interior;

  const Part* Find(Side side) const;
};

// Cuts `iterator` so that `constraints` hold in the interior, whatever the `inner` iterators
// are. Constraints that it cannot settle are passed over, and there is no cut if none remains.
// `facts` hold just outside the iterator's loop.
std::optional<Cut> CutIterator(const Iterator& iterator, const std::vector<Expr>& constraints,
                               const std::vector<Iterator>& inner, const Facts& facts);

// The part of `range` that lies within `bounds`, with an extent that is never negative.
Interval Clamp(const Interval& bounds, const Interval& range, const Facts& facts);

}  // namespace padsched::core
