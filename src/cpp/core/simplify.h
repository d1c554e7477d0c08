// Resolves each min, max, select, division and comparison whose outcome the facts decide.
#pragma once

#include <map>
#include <utility>

#include "core/expr.h"
#include "core/facts.h"

namespace padsched::core {

// Remembers its answers, so one instance should serve all expressions of one place.
class Simplifier {
 public:
  explicit Simplifier(Facts facts) : facts_(std::move(facts)) {}

  Expr operator()(const Expr& expr);
  Cond operator()(const Cond& cond);
  const Facts& facts() const { return facts_; }

 private:
  Expr SimplifyAtom(const Atom& atom);
  Expr SimplifyChoice(const Atom& atom);
  Expr SimplifySelect(const Atom& atom);
  Expr SimplifyDivision(const Atom& atom);
  Cond SimplifyComparison(const Expr& non_negative);

  Facts facts_;
  std::map<Atom, Expr> atoms_;
  std::map<Expr, Cond, StructuralOrder> comparisons_;
};

inline Expr Simplify(const Expr& expr, const Facts& facts) { return Simplifier(facts)(expr); }
inline Cond Simplify(const Cond& cond, const Facts& facts) { return Simplifier(facts)(cond); }

// Whether evaluating `expr` could divide by zero, so that it must stay under its guards.
bool MayDivideByZero(const Expr& expr, const Facts& facts);

}  // namespace padsched::core
