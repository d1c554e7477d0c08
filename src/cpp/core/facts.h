// What is known at one place in a program, and what follows from it.
//
// Every rewrite rests on this prover alone. Where to cut is a heuristic, and a poor cut only
// leaves boundary logic in place; a condition is dropped only when it is proved here.
#pragma once

#include <vector>

#include "core/expr.h"
#include "core/inequalities.h"

namespace padsched::core {

class Facts {
 public:
  [[nodiscard]] Facts With(const Cond& cond) const;

  // False means "not shown", and says nothing about the opposite.
  bool Proves(const Cond& cond) const;
  bool IsContradictory() const;
  ConstantBounds Bounds(const Expr& expr) const;

 private:
  std::vector<Cond> RelatedTo(std::set<SymbolId> symbols) const;

  std::vector<Cond> known_;  // Comparisons and disjunctions.
};

}  // namespace padsched::core
