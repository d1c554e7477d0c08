#include "core/ordinary_sizes.h"

#include <algorithm>

#include "core/simplify.h"

namespace padsched::core {
namespace {

using Values = std::set<Expr, StructuralOrder>;

// The tests on sizes that the program spells out in order to avoid a division, as `ops.pad` does.
Cond WrittenTests(const Values& values, const Nest& nest, const Interior& interior) {
  const auto is_size = [&nest](SymbolId id) { return nest.samples.count(id) != 0; };
  Cond tests;
  for (const Expr& value : values) {
    for (const Atom& atom : AtomsOf(value)) {
      if (atom->op != Op::kSelect || !MayDivideByZero(atom->b, Facts())) continue;
      const Expr test = Select(atom->cond, 1, 0);
      const std::set<SymbolId> symbols = test.Symbols();
      if (std::all_of(symbols.begin(), symbols.end(), is_size) && !MayDivideByZero(test, Facts()) &&
          interior.Sample(test) == 1) {
        tests = tests && atom->cond;
      }
    }
  }
  return tests;
}

// Those that it spells out in order to avoid a sum of variable length, as `ops.pad_grad` does.
Cond WrittenBranches(const Nest& nest, const Interior& interior) {
  const auto is_size = [&nest](SymbolId id) { return nest.samples.count(id) != 0; };
  const auto is_counter = [&](SymbolId id) {
    const auto is_it = [id](const Iterator& iterator) { return iterator.symbol == id; };
    return !is_size(id) && std::none_of(nest.iterators.begin(), nest.iterators.end(), is_it);
  };
  Cond tests;
  std::set<Cond, StructuralOrder> seen;
  for (const Access& access : nest.accesses) {
    std::set<SymbolId> used;
    for (const auto& index : access.indices) used.merge(index.value_or(0).Symbols());
    if (std::none_of(used.begin(), used.end(), is_counter)) continue;
    for (const Cond& guard : access.guard.Conjuncts()) {
      const Expr test = Select(guard, 1, 0);
      const std::set<SymbolId> symbols = test.Symbols();
      if (seen.insert(guard).second && std::all_of(symbols.begin(), symbols.end(), is_size) &&
          !MayDivideByZero(test, Facts()) && !interior.Holds(guard)) {
        tests = tests && !guard;
      }
    }
  }
  return tests;
}

size_t LogicInEdges(const Values& values, const Iterator& axis, const Cut& cut,
                    const Facts& facts) {
  size_t count = 0;
  for (const Part& part : cut.parts) {
    if (part.side == Side::kInterior) continue;
    Simplifier simplify(facts.With(part.holds));
    for (const Expr& value : values) {
      if (!value.DependsOn(axis.symbol)) continue;
      for (const Atom& atom : AtomsOf(simplify(value))) {
        count += static_cast<size_t>(atom->op != Op::kSymbol && atom->DependsOn(axis.symbol));
      }
    }
  }
  return count;
}

}  // namespace

Cond OrdinarySizes(const Nest& nest, const std::vector<Iterator>& axes,
                   const std::vector<std::optional<Cut>>& cuts, const Interior& interior,
                   const Facts& facts) {
  Values values;
  for (const GuardedValue& site : nest.sites) {
    // A guard of a constant pad is the same at any size.
    const auto atom = site.value.AsAtom();
    if (!atom || (*atom)->op != Op::kSelect || (*atom)->a != 1 || (*atom)->b != 0)
      values.insert(site.value);
  }
  Cond ordinary = WrittenTests(values, nest, interior) && WrittenBranches(nest, interior);
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto& cut = cuts[i];
    const std::set<SymbolId> sizes = axes[i].range.Extent().Symbols();
    if (!cut || sizes.size() != 1 || nest.samples.count(*sizes.begin()) == 0) continue;
    const auto at_least = [&sizes](int64_t least) {
      return GreaterEqual(Expr::Symbol(*sizes.begin()), least);
    };
    const auto logic = [&](int64_t least) {
      return LogicInEdges(values, axes[i], *cut, facts.With(ordinary && at_least(least)));
    };
    constexpr int64_t kVeryLarge = int64_t{1} << 20;
    const size_t simplest = logic(kVeryLarge);
    int64_t too_small = -1;
    int64_t enough = 0;
    for (; enough < kVeryLarge && logic(enough) > simplest;
         enough = std::max<int64_t>(enough * 2, 1))
      too_small = enough;
    while (enough - too_small > 1) {
      const int64_t middle = too_small + ((enough - too_small) / 2);
      (logic(middle) > simplest ? too_small : enough) = middle;
    }
    // A width that is a parameter is seldom large.
    if (enough > 0 && interior.Holds(at_least(enough))) ordinary = ordinary && at_least(enough);
  }
  return Simplify(ordinary, facts);
}

}  // namespace padsched::core
