#include "core/cut.h"

#include <algorithm>

#include "core/simplify.h"

namespace padsched::core {
namespace {

std::optional<Expr> Extreme(const Expr& expr, const Iterator& iterator, bool lowest);

std::optional<Expr> Extreme(const Atom& atom, const Iterator& iterator, bool lowest) {
  if (!atom->DependsOn(iterator.symbol)) return Expr(atom);
  if (atom->op == Op::kSymbol) return lowest ? iterator.range.begin : iterator.range.end - 1;
  if (atom->op == Op::kSelect) return std::nullopt;
  if (atom->IsDivision() && atom->b.DependsOn(iterator.symbol)) return std::nullopt;
  if (atom->IsRemainder()) return lowest ? Expr(0) : atom->b - 1;
  // Symbolic strides and divisors are taken to be positive. If one is not, the cut is merely poor.
  const auto a = Extreme(atom->a, iterator, lowest);
  const auto b = Extreme(atom->b, iterator, lowest);
  if (!a || !b) return std::nullopt;
  return Apply(atom->op, *a, *b);
}

std::optional<Expr> Extreme(const Expr& expr, const Iterator& iterator, bool lowest) {
  Expr result = expr.constant();
  for (const Term& term : expr.terms()) {
    const auto bound = Extreme(term.atom, iterator, lowest == (term.coefficient > 0));
    if (!bound) return std::nullopt;
    result = result + *bound * term.coefficient;
  }
  return result;
}

}  // namespace

std::optional<Limit> SolveFor(SymbolId symbol, const Expr& constraint) {
  std::vector<Term> varying;
  for (const Term& term : constraint.terms()) {
    if (term.atom->DependsOn(symbol)) varying.push_back(term);
  }
  if (varying.size() != 1) return std::nullopt;
  const auto& [atom, coefficient] = varying[0];
  const Expr rest = constraint - Expr(atom) * coefficient;
  const bool is_begin = coefficient > 0;
  const Expr value =
      is_begin ? FloorDiv(coefficient - 1 - rest, coefficient) : FloorDiv(rest, -coefficient) + 1;
  if (atom->op == Op::kSymbol) return Limit{value, is_begin};
  if (atom->op != Op::kFloorDiv || atom->b.DependsOn(symbol)) return std::nullopt;
  const Expr excess = atom->a - value * atom->b;
  return SolveFor(symbol, is_begin ? excess : -excess - 1);
}

std::optional<Expr> WorstCase(const Expr& expr, const std::vector<Iterator>& inner) {
  std::optional<Expr> bound = expr;
  for (auto iterator = inner.rbegin(); bound && iterator != inner.rend(); ++iterator) {
    bound = Extreme(*bound, *iterator, /*lowest=*/true);
  }
  return bound;
}

const Part* Cut::Find(Side side) const {
  const auto part =
      std::find_if(parts.begin(), parts.end(), [side](const Part& p) { return p.side == side; });
  return part == parts.end() ? nullptr : &*part;
}

Interval Clamp(const Interval& bounds, const Interval& range, const Facts& facts) {
  Simplifier simplify(facts);
  const Expr begin = simplify(Min(Max(bounds.begin, range.begin), range.end));
  return {begin, simplify(Max(Min(bounds.end, range.end), begin))};
}

std::optional<Cut> CutIterator(const Iterator& iterator, const std::vector<Expr>& constraints,
                               const std::vector<Iterator>& inner, const Facts& facts) {
  const Expr position = iterator.Value();
  Simplifier outside(facts);
  Simplifier inside(facts.With(iterator.InRange()));
  std::optional<Expr> begin;
  std::optional<Expr> end;
  for (const Expr& constraint : constraints) {
    if (!constraint.DependsOn(iterator.symbol)) continue;
    const auto worst = WorstCase(constraint, inner);
    const auto limit = worst ? SolveFor(iterator.symbol, *worst) : std::nullopt;
    if (!limit || MayDivideByZero(limit->value, facts)) continue;
    // A constraint that always holds needs no cut, and one that never does gains nothing by it.
    const Cond below = inside(Less(position, limit->value));
    if (below.IsTrue() || below.IsFalse()) continue;
    auto& side = limit->is_begin ? begin : end;
    side = outside(
        Apply(limit->is_begin ? Op::kMax : Op::kMin, side.value_or(limit->value), limit->value));
  }
  if (!begin && !end) return std::nullopt;

  Cut cut;
  cut.interior = {begin.value_or(iterator.range.begin), end.value_or(iterator.range.end)};
  // A loop of negative extent runs no iteration, and neither may its parts.
  const Interval whole{iterator.range.begin,
                       outside(Max(iterator.range.begin, iterator.range.end))};
  const Interval interior = Clamp(cut.interior, whole, facts);
  const Cond started = GreaterEqual(position, cut.interior.begin);
  const Cond finished = GreaterEqual(position, cut.interior.end);
  for (Part part : {Part{Side::kBefore, {whole.begin, interior.begin}, !started},
                    Part{Side::kInterior, interior, started && !finished},
                    Part{Side::kAfter, {interior.end, whole.end}, started && finished}}) {
    part.holds = part.holds && iterator.InRange();
    if (!facts.With(part.holds).IsContradictory()) cut.parts.push_back(part);
  }
  return cut;
}

}  // namespace padsched::core
