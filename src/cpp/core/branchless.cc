#include "core/branchless.h"

#include "core/simplify.h"

namespace padsched::core {
namespace {

Expr WithoutDivision(const Expr& a, const Expr& period, const Facts& known) {
  if (period == 0 || !known.Proves(GreaterEqual(period, 0))) return FloorMod(a, period);
  // A program that gets as far as dividing has a divisor that is not zero.
  const Facts facts = known.With(Less(0, period));
  // TOPI adds a period before it divides, so the operand may be centred on the second one.
  for (const Expr& centred : {a, a - period}) {
    if (!facts.Proves(Interval{-period, period * 2}.Contains(centred))) continue;
    return Simplify(Select(Less(centred, 0), centred + period,
                           Select(Less(centred, period), centred, centred - period)),
                    facts);
  }
  return FloorMod(a, period);
}

Expr CheapestSelect(const Cond& cond, const Expr& a, const Expr& b, const Facts& facts) {
  // A min or max evaluates both operands.
  if (MayDivideByZero(a, facts) || MayDivideByZero(b, facts)) return Select(cond, a, b);
  const Facts taken = facts.With(cond);
  const Facts not_taken = facts.With(!cond);
  if (not_taken.Proves(Equal(a, b))) return a;
  if (taken.Proves(Equal(a, b))) return b;
  if (taken.Proves(GreaterEqual(a, b)) && not_taken.Proves(GreaterEqual(b, a))) return Max(a, b);
  if (taken.Proves(GreaterEqual(b, a)) && not_taken.Proves(GreaterEqual(a, b))) return Min(a, b);
  return Select(cond, a, b);
}

Expr Cheapen(const Expr& expr, const Facts& facts) {
  return MapAtoms(expr, [&facts](const Atom& atom) {
    if (atom->op == Op::kSelect) {
      return CheapestSelect(atom->cond, Cheapen(atom->a, facts.With(atom->cond)),
                            Cheapen(atom->b, facts.With(!atom->cond)), facts);
    }
    if (atom->op == Op::kFloorMod) return WithoutDivision(Cheapen(atom->a, facts), atom->b, facts);
    return MapOperands(atom, [&facts](const Expr& operand) { return Cheapen(operand, facts); });
  });
}

}  // namespace

Expr Branchless(const Expr& expr, const Facts& facts) {
  return Simplify(Cheapen(Simplify(expr, facts), facts), facts);
}

}  // namespace padsched::core
