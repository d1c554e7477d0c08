// A loop nest as the analysis sees it: iterators, and the integer logic in its body.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/expr.h"
#include "core/facts.h"

namespace padsched::core {

struct Iterator {
  SymbolId symbol = 0;
  Interval range;

  Expr Value() const { return Expr::Symbol(symbol); }
  Cond InRange() const { return range.Contains(Value()); }
};

// An integer expression of the body, and the condition under which it is evaluated. A branch
// condition `c` appears as `select(c, 1, 0)`.
struct GuardedValue {
  Expr value;
  Cond guard;
  std::vector<SymbolId> loops;  // Those around it that the nest lists, outermost first.
};

// A load or a store. An index that depends on data is missing.
struct Access {
  std::vector<std::optional<Expr>> indices;
  Cond guard;
  bool guarded_by_data = false;
  bool is_store = false;
  std::vector<SymbolId> loops;
  std::optional<size_t> buffer = std::nullopt;  // The same number for all accesses of one buffer.
};

// What a scalar parameter is taken to be, as most are pad widths or strides.
constexpr int64_t kTypicalParameter = 3;
constexpr int64_t kTypicalSize = 1000;

struct Nest {
  std::vector<Iterator> iterators;  // Each range mentions only the iterators before it.
  std::vector<GuardedValue> sites;
  std::vector<Access> accesses;
  std::vector<Cond> likely;  // What the program's author expects to hold in the interior.
  // A typical value of each free symbol. It steers which piece counts as the interior, and has
  // no bearing on what is computed.
  std::map<SymbolId, int64_t> samples;
  bool may_have_phases = true;  // Or else every remainder is a wrap-around.
};

}  // namespace padsched::core
