#include "core/read_bounds.h"

#include <algorithm>

#include "core/simplify.h"

namespace padsched::core {
namespace {

std::vector<Substitution> TellingIterations(const Expr& index, const std::vector<Iterator>& axes,
                                            const std::vector<std::optional<Cut>>& cuts) {
  std::vector<Substitution> iterations;
  for (const bool at_end : {false, true}) {
    // Axes outside the index sit in their interior, where their guards pass.
    Substitution corner;
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto& cut = cuts[i];
      const bool in_index = index.DependsOn(axes[i].symbol);
      const Interval& range = cut && !in_index ? cut->interior : axes[i].range;
      corner[axes[i].symbol] = at_end && in_index ? range.end - 1 : range.begin;
    }
    iterations.push_back(corner);
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto& cut = cuts[i];
      if (!cut || !index.DependsOn(axes[i].symbol)) continue;
      const Expr point = at_end ? cut->interior.end : cut->interior.begin;
      for (const Expr& position : {point - 1, point}) {
        iterations.push_back(corner);
        iterations.back()[axes[i].symbol] = position;
      }
    }
  }
  return iterations;
}

// That each division which `expr` gets to has a positive divisor.
Cond DivisorsPositive(const Expr& expr) {
  Cond positive;
  for (const Term& term : expr.terms()) {
    const Atom& atom = term.atom;
    if (atom->op == Op::kSelect) {
      for (const Expr& e : atom->cond.Comparisons()) positive = positive && DivisorsPositive(e);
      positive = positive && (!atom->cond || DivisorsPositive(atom->a)) &&
                 (atom->cond || DivisorsPositive(atom->b));
      continue;
    }
    positive = positive && DivisorsPositive(atom->a) && DivisorsPositive(atom->b);
    if (atom->IsDivision()) positive = positive && Less(0, atom->b);
  }
  return positive;
}

}  // namespace

std::vector<ReadCheck> UnprovedReads(const Access& load, const std::vector<Expr>& shape,
                                     const std::vector<Iterator>& axes,
                                     const std::vector<std::optional<Cut>>& cuts,
                                     const Facts& facts,
                                     const std::function<bool(const Cond&)>& is_excused) {
  std::vector<ReadCheck> checks;
  if (load.guarded_by_data) return checks;
  Cond runs;
  Cond has_iterations;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto& cut = cuts[i];
    runs = runs && axes[i].InRange();
    has_iterations = has_iterations && Less(0, axes[i].range.Extent());
    if (cut && !cut->interior.Extent().AsConstant()) {
      has_iterations = has_iterations && Less(0, cut->interior.Extent());
    }
  }
  runs = runs && load.guard;
  Simplifier simplify(facts);
  // A read that goes astray unless some size is zero counts as always going astray.
  Simplifier with_iterations(facts.With(has_iterations));

  for (size_t axis = 0; axis < load.indices.size(); ++axis) {
    const auto& index = load.indices[axis];
    if (!index) continue;
    for (const Substitution& iteration : TellingIterations(*index, axes, cuts)) {
      ReadCheck check{axis, iteration, Substitute(*index, iteration), Cond(), Cond(), false};
      check.in_bounds =
          DivisorsPositive(check.index) && Interval{0, shape[axis]}.Contains(check.index);
      if (is_excused && is_excused(check.in_bounds)) continue;
      check.in_bounds = simplify(check.in_bounds);
      if (check.in_bounds.IsTrue()) continue;
      check.reached = simplify(Substitute(runs, iteration));
      if (check.reached.IsFalse()) continue;
      check.in_bounds = Simplify(check.in_bounds, facts.With(check.reached));
      const auto same = [&check](const ReadCheck& other) {
        return other.reached == check.reached && other.in_bounds == check.in_bounds;
      };
      if (check.in_bounds.IsTrue() || std::any_of(checks.begin(), checks.end(), same)) continue;
      check.always_fails =
          with_iterations(check.reached).IsTrue() && with_iterations(check.in_bounds).IsFalse();
      check.index = with_iterations(check.index);
      checks.push_back(check);
    }
  }
  return checks;
}

}  // namespace padsched::core
