#include "core/residue.h"

#include <algorithm>

namespace padsched::core {
namespace {

bool IsMultiple(const Expr& value, const Expr& period) {
  if (period.terms().empty()) {
    const int64_t size = period.constant();
    return size > 0 && value.AsConstant() && value.constant() % size == 0;
  }
  const Term& lead = period.terms()[0];
  const auto is_lead = [&lead](const Term& term) { return term.atom == lead.atom; };
  const auto own = std::find_if(value.terms().begin(), value.terms().end(), is_lead);
  return value == period * (own == value.terms().end() ? 0 : own->coefficient / lead.coefficient);
}

// Without the remainders and choices that only add whole periods.
Expr Residue(const Expr& value, const Expr& period) {
  return MapAtoms(value, [&period](const Atom& atom) {
    if (atom->IsRemainder() && atom->b == period) return Residue(atom->a, period);
    if (!atom->IsChoice()) return Expr(atom);
    const Expr first = Residue(atom->a, period);
    return IsMultiple(first - Residue(atom->b, period), period) ? first : Expr(atom);
  });
}

}  // namespace

bool AreCongruent(const Expr& a, const Expr& b, const Expr& period) {
  return IsMultiple(Residue(a - b, period), period);
}

}  // namespace padsched::core
