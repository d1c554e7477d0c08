#include "core/simplify.h"

#include <algorithm>

#include "core/checked.h"

namespace padsched::core {
namespace {

std::optional<int64_t> ConstantQuotient(const Expr& a, const Expr& divisor, const Facts& facts) {
  // A symbolic divisor gives no bound to compute from. These cover a pad of up to two periods.
  std::vector<int64_t> candidates{0, -1, 1, 2};
  if (const auto period = divisor.AsConstant()) {
    const auto lowest = facts.Bounds(a).min;
    candidates = {lowest ? FloorQuotient(*lowest, *period) : 0};
  }
  for (const int64_t quotient : candidates) {
    if (facts.Proves(Interval{0, divisor}.Contains(a - divisor * quotient))) return quotient;
  }
  return std::nullopt;
}

}  // namespace

Expr Simplifier::operator()(const Expr& expr) {
  return MapAtoms(expr, [this](const Atom& atom) {
    if (atom->op == Op::kSymbol) return Expr(atom);
    if (const auto known = atoms_.find(atom); known != atoms_.end()) return known->second;
    Expr simplified = facts_.Simplified(atom, [&] { return SimplifyAtom(atom); });
    atoms_.emplace(atom, simplified);
    return simplified;
  });
}

Cond Simplifier::operator()(const Cond& cond) {
  return cond.Map([this](const Expr& non_negative) {
    const auto known = comparisons_.find(non_negative);
    if (known != comparisons_.end()) return known->second;
    Cond simplified = SimplifyComparison(non_negative);
    comparisons_.emplace(non_negative, simplified);
    return simplified;
  });
}

Cond Simplifier::SimplifyComparison(const Expr& non_negative) {
  Cond cond = Cond::NonNegative((*this)(non_negative));
  if (facts_.Proves(cond)) return Cond(true);
  if (facts_.Proves(!cond)) return Cond(false);
  return cond;
}

Expr Simplifier::SimplifyAtom(const Atom& atom) {
  if (atom->op == Op::kSelect) return SimplifySelect(atom);
  if (atom->IsChoice()) return SimplifyChoice(atom);
  if (atom->IsDivision()) return SimplifyDivision(atom);
  return (*this)(atom->a) * (*this)(atom->b);
}

Expr Simplifier::SimplifyChoice(const Atom& atom) {
  Expr low = (*this)(atom->a);
  Expr high = (*this)(atom->b);
  // Where both are right, as on an axis of one element, `i` is plainer than `-i` or `0`.
  const Expr gap = atom->op == Op::kMin ? high - low : low - high;
  if (!gap.terms().empty() && gap.terms()[0].coefficient > 0) std::swap(low, high);
  if (facts_.Proves(GreaterEqual(high, low))) return atom->op == Op::kMin ? low : high;
  if (facts_.Proves(GreaterEqual(low, high))) return atom->op == Op::kMin ? high : low;
  return Apply(atom->op, low, high);
}

Expr Simplifier::SimplifySelect(const Atom& atom) {
  const Cond cond = (*this)(atom->cond);
  if (cond.IsTrue()) return (*this)(atom->a);
  if (cond.IsFalse()) return (*this)(atom->b);
  const Facts taken = facts_.With(cond);
  const Facts not_taken = facts_.With(!cond);
  return Select(cond, Simplify(atom->a, taken), Simplify(atom->b, not_taken));
}

Expr Simplifier::SimplifyDivision(const Atom& atom) {
  const Expr a = (*this)(atom->a);
  const Expr divisor = (*this)(atom->b);
  if (divisor == 0 || !facts_.Proves(GreaterEqual(divisor, 0))) return Apply(atom->op, a, divisor);
  // A program that gets as far as dividing has a divisor that is not zero.
  const Facts facts = facts_.With(Less(0, divisor));
  if (atom->op == Op::kTruncDiv || atom->op == Op::kTruncMod) {
    const Op floor = atom->IsRemainder() ? Op::kFloorMod : Op::kFloorDiv;
    if (facts.Proves(GreaterEqual(a, 0))) return (*this)(Apply(floor, a, divisor));
    if (facts.Proves(GreaterEqual(0, a))) return -(*this)(Apply(floor, -a, divisor));
    if (facts.Proves(Less(-divisor, a) && Less(a, divisor))) return atom->IsRemainder() ? a : 0;
  } else if (const auto quotient = ConstantQuotient(a, divisor, facts)) {
    return atom->IsRemainder() ? a - divisor * *quotient : Expr(*quotient);
  }
  return Apply(atom->op, a, divisor);
}

bool MayDivideByZero(const Expr& expr, const Facts& facts) {
  const std::vector<Atom> atoms = AtomsOf(expr);
  return std::any_of(atoms.begin(), atoms.end(), [&facts](const Atom& atom) {
    return atom->IsDivision() && atom->b.AsConstant().value_or(0) == 0 &&
           !facts.Proves(Less(0, atom->b) || Less(atom->b, 0));
  });
}

}  // namespace padsched::core
