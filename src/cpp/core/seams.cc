// The taps of a padded filter leave the input one after another, each at an iteration of its own.
// A cut at each would multiply the code, and gain nothing on edges so short. So a condition counts
// as a seam only if it is no pad's:
//
// - It guards a store, or a load from a buffer that the interior does not read.
// - Or its branch is taken in a band that reaches neither the interior nor the end of the loop.
//
// In `a[i] if i < 10 else b[i - 10] if i < 20 else c[i - 20]` over [0, 100), the interior is
// [20, 100), and there are seams at 10 and 20 on both counts.
//
// It gives up on a condition that is not monotonic in the loop, such as `i % 4 == 0`.
#include "core/seams.h"

#include <algorithm>
#include <map>

#include "core/simplify.h"

namespace padsched::core {
namespace {

// Selects may share their operands, so that the paths through them are too many to list.
constexpr size_t kMaxBranches = 4096;

// Adds the condition under which each branch of each select in `expr` is taken.
void ListBranches(const Expr& expr, const Cond& guard, SymbolId symbol,
                  std::set<Cond, StructuralOrder>& branches, size_t& budget) {
  for (const Term& term : expr.terms()) {
    const Atom& atom = term.atom;
    if (atom->op != Op::kSelect || !atom->DependsOn(symbol) || budget == 0) continue;
    --budget;
    for (const auto& [taken, value] :
         {std::pair(guard && atom->cond, atom->a), std::pair(guard && !atom->cond, atom->b)}) {
      branches.insert(taken);
      ListBranches(value, taken, symbol, branches, budget);
    }
  }
}

class SeamFinder {
 public:
  SeamFinder(const Nest& nest, const Interior& interior, const Facts& facts,
             const std::set<SymbolId>& usable)
      : nest_(&nest),
        loop_(nest.iterators.front()),
        inner_(nest.iterators.begin() + 1, nest.iterators.end()),
        interior_(&interior),
        facts_(&facts),
        usable_(&usable) {}

  std::vector<Expr> Find() const {
    Changes seams;
    for (const Access& access : nest_->accesses) {
      if (access.guard.DependsOn(loop_.symbol) && (access.is_store || !IsReadInInterior(access)))
        seams.merge(ChangesOf(access.guard));
    }
    std::set<Cond, StructuralOrder> branches;
    size_t budget = kMaxBranches;
    for (const GuardedValue& site : nest_->sites)
      ListBranches(site.value, site.guard, loop_.symbol, branches, budget);
    for (const Cond& branch : branches) {
      Changes changes = ChangesOf(branch);
      if (IsBand(branch, changes)) seams.merge(changes);
    }
    std::vector<Expr> in_order;
    for (const auto& change : seams) in_order.push_back(change.second);
    return in_order;
  }

 private:
  // Iterations at which a condition may change, by their typical values.
  using Changes = std::map<int64_t, Expr>;

  bool IsReadInInterior(const Access& load) const {
    return std::any_of(nest_->accesses.begin(), nest_->accesses.end(), [&](const Access& other) {
      return !other.is_store && other.buffer == load.buffer && interior_->Holds(other.guard);
    });
  }

  // Where `non_negative` starts or stops holding for all inner iterations.
  std::optional<Expr> LimitOf(const Expr& non_negative) const {
    const auto worst = WorstCase(non_negative, inner_);
    const auto limit = worst ? SolveFor(loop_.symbol, *worst) : std::nullopt;
    if (!limit || MayDivideByZero(limit->value, *facts_)) return std::nullopt;
    const std::set<SymbolId> symbols = limit->value.Symbols();
    const int64_t at = interior_->Sample(limit->value);
    if (!std::includes(usable_->begin(), usable_->end(), symbols.begin(), symbols.end()) ||
        at <= interior_->Sample(loop_.range.begin) || at >= interior_->Sample(loop_.range.end)) {
      return std::nullopt;
    }
    return limit->value;
  }

  // A comparison that fails only in part of the last tile marks no seam.
  Changes ChangesOf(const Cond& cond) const {
    Changes changes;
    for (const Expr& comparison : cond.Comparisons()) {
      if (!comparison.DependsOn(loop_.symbol)) continue;
      const auto holds = LimitOf(comparison);
      const auto fails = holds ? LimitOf(-comparison - 1) : std::nullopt;
      if (!holds || !fails) continue;
      changes.emplace(interior_->Sample(*holds), *holds);
      changes.emplace(interior_->Sample(*fails), *fails);
    }
    return changes;
  }

  bool IsBand(const Cond& branch, const Changes& changes) const {
    const auto is_taken_at = [&](int64_t position) {
      return interior_->Holds(Substitute(branch, {{loop_.symbol, position}}));
    };
    if (changes.size() < 2) return false;
    const int64_t interior = interior_->Sample(loop_.Value());
    int before = 0;
    int after = 0;
    for (const auto& change : changes) {
      const int64_t at = change.first;
      (at <= interior ? before : after) += static_cast<int>(is_taken_at(at - 1) != is_taken_at(at));
    }
    return before > 1 || after > 1;
  }

  const Nest* nest_;
  Iterator loop_;
  std::vector<Iterator> inner_;
  const Interior* interior_;
  const Facts* facts_;
  const std::set<SymbolId>* usable_;
};

}  // namespace

std::vector<Expr> FindSeams(const Nest& nest, const Interior& interior, const Facts& facts,
                            const std::set<SymbolId>& usable) {
  return SeamFinder(nest, interior, facts, usable).Find();
}

std::vector<Part> SplitAtSeams(const std::vector<Part>& parts, const std::vector<Expr>& seams,
                               SymbolId symbol, const Interior& interior, const Facts& facts) {
  std::vector<Part> pieces;
  const auto add = [&](const Part& piece) {
    if (!facts.With(piece.holds).IsContradictory()) pieces.push_back(piece);
  };
  for (Part rest : parts) {
    for (const Expr& seam : seams) {
      const int64_t at = interior.Sample(seam);
      if (rest.side == Side::kInterior || at <= interior.Sample(rest.range.begin) ||
          at >= interior.Sample(rest.range.end)) {
        continue;
      }
      const Cond is_before = Less(Expr::Symbol(symbol), seam);
      const Expr end = Clamp({seam, rest.range.end}, rest.range, facts).begin;
      add({rest.side, {rest.range.begin, end}, rest.holds && is_before});
      rest = {rest.side, {end, rest.range.end}, rest.holds && !is_before};
    }
    add(rest);
  }
  return pieces;
}

}  // namespace padsched::core
