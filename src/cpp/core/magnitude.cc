#include "core/magnitude.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace padsched::core {

double PeakMagnitude(const Expr& expr, const std::function<double(SymbolId)>& bound) {
  std::map<Atom, double> atoms;
  double peak = 0;
  const auto measure = [&](const Expr& form) {
    double sum = std::abs(static_cast<double>(form.constant()));
    for (const Term& term : form.terms())
      sum += std::abs(static_cast<double>(term.coefficient)) * atoms.at(term.atom);
    peak = std::max(peak, sum);
    return sum;
  };
  for (const Atom& atom : AtomsOf(expr)) {
    for (const Expr& comparison : atom->cond.Comparisons()) measure(comparison);
    const double a = measure(atom->a);
    const double b = measure(atom->b);
    double value = std::max(a, b);
    if (atom->op == Op::kSymbol) value = bound(atom->symbol);
    if (atom->op == Op::kProduct) value = a * b;
    if (atom->IsDivision()) value = atom->IsRemainder() ? b : a;
    atoms.emplace(atom, value);
  }
  measure(expr);
  return peak;
}

}  // namespace padsched::core
