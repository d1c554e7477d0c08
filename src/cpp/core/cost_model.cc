// Work is counted in scalar memory accesses. An access that moves plainly with the innermost
// spatial loop is vectorized, and counts as a fraction of one. One whose index or guard is
// piecewise in that loop is not. Index logic counts once for each iteration of the innermost loop
// that it depends on, since compilers hoist it out of the others.
#include "core/cost_model.h"

#include <algorithm>
#include <cmath>

#include "core/simplify.h"

namespace padsched::core {
namespace {

// A reduction loop this short is unrolled by the compiler, which a cut would prevent.
constexpr int64_t kLongestWindow = 16;
// An inner loop of symbolic extent is taken to be this short, as that is when outer logic hurts.
constexpr int64_t kShortRow = 32;
constexpr double kChoiceCost = 1;
constexpr double kDivisionCost = 4;
// A test that is the same along the innermost loop is predicted, but still made for each vector.
constexpr double kUniformGuardCost = 1;
// A cut must save this share of the loop's work,
constexpr double kLeastSaving = 0.04;
// and this much work, over a whole call, for each access in the code that it adds.
constexpr double kPriceOfCode = 16;
constexpr double kLeastInteriorBlocks = 0.5;

class WorkEstimate {
 public:
  WorkEstimate(const Nest& nest, const Interior& interior, const Machine& machine)
      : nest_(&nest), interior_(&interior), lanes_(machine.vector_lanes) {
    for (const Iterator& iterator : nest.iterators) {
      const Expr extent = iterator.range.Extent();
      const bool may_be_short = !trips_.empty() && !extent.AsConstant();
      trips_[iterator.symbol] =
          std::clamp<int64_t>(interior.Sample(extent), 1, may_be_short ? kShortRow : INT64_MAX);
    }
  }

  int64_t Trips(SymbolId loop) const { return trips_.at(loop); }

  bool IsWindow(SymbolId loop) const {
    const auto writes_along = [loop](const Access& access) {
      return access.is_store &&
             std::any_of(access.indices.begin(), access.indices.end(),
                         [loop](const auto& i) { return !i || i->DependsOn(loop); });
    };
    return Trips(loop) <= kLongestWindow &&
           std::none_of(nest_->accesses.begin(), nest_->accesses.end(), writes_along);
  }

  // Of all the iterations, if each ran as it does where `facts` hold.
  double Under(const Facts& facts) const {
    Simplifier simplify(facts);
    double work = 0;
    std::set<Atom> counted;
    for (const GuardedValue& site : nest_->sites) {
      if (simplify(site.guard).IsFalse()) continue;
      for (const Atom& atom : AtomsOf(simplify(site.value))) {
        if (!interior_->HasBoundaryLogic(Expr(atom)) || !counted.insert(atom).second) continue;
        work += (atom->IsDivision() ? kDivisionCost : kChoiceCost) * Evaluations(atom, site.loops);
      }
    }
    for (const Access& access : nest_->accesses) work += AccessWork(access, simplify);
    return work;
  }

 private:
  double Evaluations(const Atom& atom, const std::vector<SymbolId>& loops) const {
    double count = 1;
    bool inside = false;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      const bool depends = atom->DependsOn(*loop);
      if (depends || (inside && !IsWindow(*loop))) count *= static_cast<double>(Trips(*loop));
      inside |= depends && !IsWindow(*loop);
    }
    return count;
  }

  double AccessWork(const Access& access, Simplifier& simplify) const {
    const Cond guard = simplify(access.guard);
    if (guard.IsFalse()) return 0;
    double count = 1;
    std::optional<SymbolId> innermost;
    for (const SymbolId loop : access.loops) {
      count *= static_cast<double>(Trips(loop));
      if (Trips(loop) > 1 && !IsWindow(loop)) innermost = loop;
    }
    if (!innermost || guard.DependsOn(*innermost)) return count;
    for (const auto& index : access.indices) {
      if (index && !simplify(*index).Slope(*innermost)) return count;
    }
    const double vectors = count / static_cast<double>(std::min(Trips(*innermost), lanes_));
    return guard.IsTrue() ? vectors : vectors * (1 + kUniformGuardCost);
  }

  const Nest* nest_;
  const Interior* interior_;
  int64_t lanes_;
  std::map<SymbolId, int64_t> trips_;
};

std::string Percent(double share) { return std::to_string(std::lround(share * 100)) + "%"; }

}  // namespace

Verdict JudgeCut(const LoopToJudge& loop, const Interior& interior, const Machine& machine) {
  const Nest& nest = *loop.nest;
  const WorkEstimate work(nest, interior, machine);
  const SymbolId symbol = nest.iterators.front().symbol;
  const int64_t trips = work.Trips(symbol);
  if (work.IsWindow(symbol)) return {false, "it is a reduction window of " + std::to_string(trips)};
  if (loop.interior_trips <= 0) return {false, "none of its iterations is clear of the boundary"};

  Facts inside = loop.facts;
  for (const Iterator& iterator : nest.iterators) inside = inside.With(iterator.InRange());
  const double whole = work.Under(inside.With(loop.inner_interior));
  const double resolved = work.Under(inside.With(loop.inner_interior && loop.own_interior));
  const double edge = loop.edges_stay_fast ? whole : work.Under(inside);
  const double interior_share =
      static_cast<double>(loop.interior_trips) / static_cast<double>(trips);
  double saved = whole - (interior_share * resolved) - ((1 - interior_share) * edge);
  for (const auto& [holds, count] : loop.other_work) {
    const double share = static_cast<double>(count) / static_cast<double>(trips);
    saved += share * (edge - work.Under(inside.With(holds)));
  }
  if (whole - resolved < kLeastSaving * whole) {
    return {false, "its boundary logic is " + Percent(1 - (resolved / whole)) + " of the work"};
  }
  if (saved < kLeastSaving * whole) {
    return {false, "its edges would be slower by more than its interior gains"};
  }
  const double added_code = 2 * static_cast<double>(nest.accesses.size());
  if (saved * static_cast<double>(loop.entries) < kPriceOfCode * added_code) {
    return {false, "it runs too briefly to pay for more code"};
  }
  return {true, "it saves about " + Percent(saved / whole) + " of the work"};
}

Verdict JudgeBlockCut(int64_t interior_blocks, int64_t blocks) {
  const double share =
      static_cast<double>(interior_blocks) / static_cast<double>(std::max<int64_t>(blocks, 1));
  return {share >= kLeastInteriorBlocks,
          Percent(share) + " of its blocks are clear of the boundary"};
}

}  // namespace padsched::core
