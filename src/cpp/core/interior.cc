// The IR seldom marks the likely branch, so it is found by meaning. Symbols take typical
// values, and a probe starts in the middle of every iterator. At the probe each choice takes one
// branch, and the conditions for taking those branches mark out a piece around it. The probe then
// hops from piece to piece along each iterator, and stays in the one that looks most like a copy.
//
// For `x[abs(i - 2)]` over [0, 10), the probe at 5 takes `i - 2` under `i - 2 >= 0`. That piece,
// [2, 10), moves with `i` and is longer than [0, 2), so it is the interior. For `x[max(i - 8,
// 0)]` the probe starts in the longer piece, but hops to [8, 10), where the load moves.
//
// A piece in which the conditions marked `likely` hold goes before any other. Of an interior with
// several parts, only the best is found here: seams.h finds the others.
#include "core/interior.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <tuple>
#include <utility>

#include "core/checked.h"
#include "core/cut.h"

namespace padsched::core {
namespace {

// A periodic index can have millions of pieces, all alike.
constexpr size_t kMaxPiecesVisited = 24;
// A circular pad that is as wide as its axis has this many periods.
constexpr int64_t kMostPeriodsOfWrap = 3;
constexpr int64_t kLongestPhase = 64;

// A copy that repeats its input is a circular pad, however wide.
bool WrapsOnlyLoad(const Atom& remainder, const Nest& nest) {
  const auto is_load = [](const Access& access) { return !access.is_store; };
  const auto& all = nest.accesses;
  if (std::count_if(all.begin(), all.end(), is_load) != 1) return false;
  const auto& indices = std::find_if(all.begin(), all.end(), is_load)->indices;
  return std::any_of(indices.begin(), indices.end(), [&remainder](const auto& index) {
    const std::vector<Atom> atoms = AtomsOf(index.value_or(0));
    return std::find(atoms.begin(), atoms.end(), remainder) != atoms.end();
  });
}

bool SplitsSameIndex(const Atom& remainder, const Atom& other) {
  return other->IsDivision() && !other->IsRemainder() && other->b == remainder->b &&
         (other->a - remainder->a).AsConstant();
}

// In `dy[i + 1] + (dy[0] if i == 1 else 0)` the plain load keeps each piece alive, so the band in
// which both run is not taken for the interior.
bool IsAlsoReadUnderGuard(const Access& load, SymbolId symbol, const Nest& nest) {
  return load.buffer &&
         std::any_of(nest.accesses.begin(), nest.accesses.end(), [&](const Access& other) {
           return !other.is_store && other.buffer == load.buffer && other.guard.DependsOn(symbol);
         });
}

bool HasLogicOf(SymbolId symbol, const Nest& nest) {
  return std::any_of(nest.sites.begin(), nest.sites.end(),
                     [symbol](const GuardedValue& site) { return site.value.DependsOn(symbol); });
}

// A parameter that lengthens a loop which has iterations without it is a pad width.
bool MayBeLimit(SymbolId parameter, const Nest& nest) {
  const auto is_padded_by_it = [parameter](const Iterator& iterator) {
    const Expr extent = iterator.range.Extent();
    return extent.DependsOn(parameter) &&
           Substitute(extent, {{parameter, 0}}).AsConstant().value_or(1) > 0;
  };
  return HasLogicOf(parameter, nest) &&
         std::none_of(nest.iterators.begin(), nest.iterators.end(), is_padded_by_it);
}

}  // namespace

struct Interior::Piece {
  int64_t begin = 0;
  int64_t end = 0;
  std::vector<int64_t> breaks;  // Where some constraint starts or stops holding.
  int unlikely = 0;             // The conditions marked `likely` that fail in this piece.
  int live = 0;                 // Accesses with boundary logic that run in this piece,
  int moving = 0;               // those among them that move with the iterator,
  int ascending = 0;            // and those that move forward.
  bool wraps = false;           // Whether it is one period of many.

  auto Rank(int64_t middle) const {
    const int64_t off_centre = std::abs(begin + ((end - begin) / 2) - middle);
    return std::tuple(-unlikely, live > 0, moving > 0, end - begin, live, ascending, !wraps,
                      -off_centre);
  }
};

// Replaces each choice by the branch that it takes at the probe, and notes why it takes it.
class Interior::BranchPicker {
 public:
  explicit BranchPicker(const Interior& state) : state_(state) {}

  Expr Resolve(const Expr& expr) {
    return MapAtoms(expr, [this](const Atom& atom) {
      if (atom->op == Op::kSymbol || !state_.DependsOnIterator(atom)) return Expr(atom);
      if (const auto known = resolved_.find(atom); known != resolved_.end()) return known->second;
      Expr resolved = ResolveAtom(atom);
      resolved_.emplace(atom, resolved);
      return resolved;
    });
  }

  std::vector<Expr> constraints() const { return {constraints_.begin(), constraints_.end()}; }
  bool wraps() const { return wraps_; }

 private:
  Expr ResolveAtom(const Atom& atom) {
    if (state_.ChoosesByPhase(atom)) return Select(atom->cond, Resolve(atom->a), Resolve(atom->b));
    if (state_.phases_.count(atom) != 0) {
      Resolve(atom->a);
      return Expr(atom);
    }
    if (atom->op == Op::kSelect) {
      const bool taken = state_.Holds(atom->cond);
      RequireTrue(taken ? atom->cond : !atom->cond);
      return Resolve(taken ? atom->a : atom->b);
    }
    const Expr a = Resolve(atom->a);
    const Expr b = Resolve(atom->b);
    if (atom->IsChoice()) {
      const Expr lead = atom->op == Op::kMax ? a - b : b - a;
      const int64_t margin = state_.Sample(lead);
      const bool first = margin == 0 ? Liveliness(a) >= Liveliness(b) : margin > 0;
      Require(first ? lead : -lead);
      return first ? a : b;
    }
    if (atom->op == Op::kTruncDiv && state_.Sample(a) >= 0) {
      Require(a);
      return FloorDiv(a, b);
    }
    if (atom->IsRemainder() && state_.coordinates_.count(atom) == 0 && state_.Sample(b) > 0) {
      const int sign = atom->op == Op::kTruncMod && state_.Sample(a) < 0 ? -1 : 1;
      const Expr rest = a * sign - b * FloorQuotient(state_.Sample(a) * sign, state_.Sample(b));
      wraps_ = true;
      Require(rest);
      Require(b - 1 - rest);
      return rest * sign;
    }
    return Apply(atom->op, a, b);
  }

  // Breaks ties: the branch that moves, and better still forward, extends into the interior.
  std::pair<bool, int64_t> Liveliness(const Expr& expr) const {
    int64_t slope = 0;
    for (const Term& term : expr.terms()) {
      if (state_.DependsOnIterator(term.atom)) slope = CheckedAdd(slope, term.coefficient);
    }
    return {slope != 0, slope};
  }

  void RequireTrue(const Cond& cond) {
    if (cond.kind() == Cond::Kind::kNonNegative) Require(Resolve(cond.expr()));
    for (const Cond& part : cond.parts()) {
      if (!state_.Holds(part)) continue;
      RequireTrue(part);
      if (cond.kind() == Cond::Kind::kAny) return;
    }
  }

  void Require(const Expr& non_negative) {
    const Expr worst = state_.AtWorstPhase(non_negative);
    if (state_.DependsOnIterator(worst)) constraints_.insert(Cond::NonNegative(worst).expr());
  }

  const Interior& state_;
  std::map<Atom, Expr> resolved_;
  std::set<Expr, StructuralOrder> constraints_;
  bool wraps_ = false;
};

Interior::Interior(const Nest& nest) : probe_(nest.samples) {
  FindCoordinates(nest);
  for (const Iterator& iterator : nest.iterators) iterators_.insert(iterator.symbol);
  if (nest.may_have_phases) FindPhases(nest);
  double copied = Settle(nest);
  for (const auto& [symbol, value] : nest.samples) {
    if (value == kTypicalParameter && MayBeLimit(symbol, nest)) TryAsLimit(symbol, nest, copied);
  }
  constraints_ = ConstraintsAtProbe(nest);
}

// Moves the probe into the interior, and returns how many iterations copy there.
double Interior::Settle(const Nest& nest) {
  for (const Iterator& iterator : nest.iterators)
    probe_[iterator.symbol] = Sample(iterator.range.begin + FloorDiv(iterator.range.Extent(), 2));
  double copied = 1;
  for (const Iterator& iterator : nest.iterators) {
    if (!HasLogicOf(iterator.symbol, nest)) continue;
    const auto best = MoveToBestPiece(iterator, nest);
    if (best && best->ascending > 0) copied *= static_cast<double>(best->end - best->begin);
  }
  return copied;
}

// In `x[min(i, p - 1)]` the parameter is a size. That shows in a far larger interior.
void Interior::TryAsLimit(SymbolId parameter, const Nest& nest, double& copied) {
  const std::map<SymbolId, int64_t> before = probe_;
  int64_t size = kTypicalSize;
  for (const Iterator& iterator : nest.iterators) size = std::max(size, Sample(iterator.range.end));
  probe_[parameter] = size;
  if (const double larger = Settle(nest); larger > 2 * copied) {
    copied = larger;
  } else {
    probe_ = before;
  }
}

void Interior::FindCoordinates(const Nest& nest) {
  for (const Access& access : nest.accesses) {
    std::vector<std::pair<size_t, Atom>> divisions;
    for (size_t axis = 0; axis < access.indices.size(); ++axis) {
      for (const Atom& atom : AtomsOf(access.indices[axis].value_or(0))) {
        if (atom->IsDivision()) divisions.emplace_back(axis, atom);
      }
    }
    for (const auto& division : divisions) {
      const auto other_half = [&division](const auto& other) {
        return other.first != division.first && SplitsSameIndex(division.second, other.second);
      };
      if (division.second->IsRemainder() &&
          (access.is_store || std::any_of(divisions.begin(), divisions.end(), other_half))) {
        coordinates_.insert(division.second);
      }
    }
  }
}

// Those that every iteration evaluates, at typical sizes. A wide pad wraps in its edges only.
void Interior::CollectCommonAtoms(const Expr& expr, std::set<Atom>& found) const {
  for (const Term& term : expr.terms()) {
    const Atom& atom = term.atom;
    if (atom->op == Op::kSymbol || !found.insert(atom).second) continue;
    std::vector<Expr> operands{atom->a, atom->b};
    if (atom->op == Op::kSelect) {
      operands = atom->cond.Comparisons();
      if (!DependsOnIterator(Select(atom->cond, 1, 0)))
        operands = {Holds(atom->cond) ? atom->a : atom->b};
    }
    for (const Expr& operand : operands) CollectCommonAtoms(operand, found);
  }
}

void Interior::FindPhases(const Nest& nest) {
  std::set<Atom> atoms;
  for (const GuardedValue& site : nest.sites) CollectCommonAtoms(site.value, atoms);
  for (const Atom& atom : atoms) {
    if (!atom->IsRemainder()) continue;
    const int64_t period = atom->b.AsConstant().value_or(0);
    if (period < 2 || period > kLongestPhase || coordinates_.count(atom) != 0) continue;
    const auto lowest = WorstCase(atom->a, nest.iterators);
    const auto least_negated = WorstCase(-atom->a, nest.iterators);
    if (lowest && least_negated &&
        Sample(-*least_negated - *lowest) >= kMostPeriodsOfWrap * period &&
        !WrapsOnlyLoad(atom, nest)) {
      phases_.insert(atom);
    }
  }
}

// With each phase at the value that makes `expr` lowest, or else highest.
Expr Interior::AtWorstPhase(const Expr& expr, bool lowest) const {
  if (phases_.empty()) return expr;
  Expr worst = expr.constant();
  for (const auto& [atom, coefficient] : expr.terms()) {
    const bool low = lowest == (coefficient > 0);
    Expr value(atom);
    if (phases_.count(atom) != 0) {
      value = low ? Expr(0) : atom->b - 1;
    } else if (atom->op == Op::kFloorDiv) {
      value = FloorDiv(AtWorstPhase(atom->a, low), atom->b);
    } else if (ChoosesByPhase(atom)) {
      value =
          Apply(low ? Op::kMin : Op::kMax, AtWorstPhase(atom->a, low), AtWorstPhase(atom->b, low));
    }
    worst = worst + value * coefficient;
  }
  return worst;
}

bool Interior::TestsPhase(const Expr& comparison) const {
  return !phases_.empty() && DependsOnIterator(comparison) &&
         !DependsOnIterator(AtWorstPhase(comparison));
}

bool Interior::ChoosesByPhase(const Atom& atom) const {
  if (phases_.empty() || atom->op != Op::kSelect) return false;
  const std::vector<Expr> tests = atom->cond.Comparisons();
  return std::all_of(tests.begin(), tests.end(), [this](const Expr& e) { return TestsPhase(e); });
}

std::optional<Interior::Piece> Interior::MoveToBestPiece(const Iterator& iterator,
                                                         const Nest& nest) {
  const int64_t begin = Sample(iterator.range.begin);
  const int64_t end = Sample(iterator.range.end);
  const int64_t middle = probe_[iterator.symbol];
  std::deque<int64_t> pending{middle, begin, end - 1};
  std::set<int64_t> tried;
  std::optional<Piece> best;
  int64_t best_position = middle;
  for (; !pending.empty() && tried.size() < kMaxPiecesVisited; pending.pop_front()) {
    const int64_t position = pending.front();
    if (position < begin || position >= end || !tried.insert(position).second) continue;
    probe_[iterator.symbol] = position;
    const Piece piece = PieceAlong(iterator, nest);
    if (!best || piece.Rank(middle) > best->Rank(middle)) {
      best = piece;
      best_position = position;
    }
    if (piece.unlikely == 0 && piece.moving > 0 &&
        piece.end - piece.begin > ((end - begin) / 2) + 1)
      break;
    for (const int64_t at : piece.breaks) pending.insert(pending.end(), {at, at - 1});
  }
  probe_[iterator.symbol] = best_position;
  return best;
}

Interior::Piece Interior::PieceAlong(const Iterator& iterator, const Nest& nest) const {
  const SymbolId symbol = iterator.symbol;
  // Other iterators may not have found their piece yet, so their guards count as passed.
  const auto may_run = [&](const Cond& guard) {
    const auto passes = [&](const Expr& e) {
      return Cond(!e.DependsOn(symbol) || Sample(e) >= 0 || TestsPhase(e));
    };
    return guard.Map(passes).IsTrue();
  };
  BranchPicker resolver(*this);
  for (const GuardedValue& site : nest.sites) {
    if (!site.value.DependsOn(symbol) || !may_run(site.guard)) continue;
    resolver.Resolve(site.value);
  }
  std::vector<Expr> constraints = resolver.constraints();

  Piece piece;
  for (const Cond& hint : nest.likely) piece.unlikely += static_cast<int>(!may_run(hint));
  for (const Access& access : nest.accesses) {
    bool bounded = access.guard.DependsOn(symbol);
    int64_t slope = 0;
    if (!may_run(access.guard)) continue;
    for (const auto& index : access.indices) {
      if (!index || !index->DependsOn(symbol)) continue;
      bounded |= HasBoundaryLogic(*index);
      const Expr resolved = resolver.Resolve(*index);
      if (resolved.DependsOn(symbol)) slope = resolved.Slope(symbol).value_or(1);
    }
    if (!bounded && !IsAlsoReadUnderGuard(access, symbol, nest)) continue;
    // A condition that only passes or fails for this iterator's sake still marks off the piece.
    for (const Expr& comparison : access.guard.Comparisons()) {
      if (Sample(comparison) >= 0)
        constraints.push_back(AtWorstPhase(resolver.Resolve(comparison)));
    }
    // A store under each branch of an `if` says nothing about which branch is the interior.
    if (access.is_store) continue;
    piece.live += 1;
    piece.moving += static_cast<int>(slope != 0);
    piece.ascending += static_cast<int>(slope > 0);
  }

  piece.wraps = resolver.wraps();
  piece.begin = Sample(iterator.range.begin);
  piece.end = Sample(iterator.range.end);
  for (const Expr& constraint : constraints) {
    const auto limit = SolveFor(symbol, constraint);
    if (!limit) continue;
    const int64_t at = Sample(limit->value);
    piece.breaks.push_back(at);
    if (limit->is_begin) {
      piece.begin = std::max(piece.begin, at);
    } else {
      piece.end = std::min(piece.end, at);
    }
  }
  return piece;
}

std::vector<Expr> Interior::ConstraintsAtProbe(const Nest& nest) const {
  BranchPicker resolver(*this);
  for (const GuardedValue& site : nest.sites) {
    if (Holds(site.guard)) resolver.Resolve(site.value);
  }
  return resolver.constraints();
}

bool Interior::HasBoundaryLogic(const Expr& expr) const {
  const std::vector<Atom> atoms = AtomsOf(expr);
  return std::any_of(atoms.begin(), atoms.end(), [this](const Atom& atom) {
    return DependsOnIterator(atom) && phases_.count(atom) == 0 && !ChoosesByPhase(atom) &&
           (atom->IsChoice() || (atom->IsRemainder() && coordinates_.count(atom) == 0));
  });
}

bool Interior::HasBoundaryLogic(const Access& access) const {
  return HasBoundaryLogic(Select(access.guard, 1, 0)) ||
         std::any_of(access.indices.begin(), access.indices.end(),
                     [this](const auto& index) { return index && HasBoundaryLogic(*index); });
}

bool Interior::DependsOnIterator(const Atom& atom) const {
  return std::any_of(atom->symbols.begin(), atom->symbols.end(),
                     [this](SymbolId id) { return iterators_.count(id) != 0; });
}

bool Interior::DependsOnIterator(const Expr& expr) const {
  return std::any_of(expr.terms().begin(), expr.terms().end(),
                     [this](const Term& term) { return DependsOnIterator(term.atom); });
}

bool Interior::Holds(const Cond& cond) const {
  if (cond.kind() == Cond::Kind::kNonNegative)
    return Sample(cond.expr()) >= 0 || TestsPhase(cond.expr());
  const auto holds = [this](const Cond& part) { return Holds(part); };
  const auto& parts = cond.parts();
  return cond.kind() == Cond::Kind::kAll ? std::all_of(parts.begin(), parts.end(), holds)
                                         : std::any_of(parts.begin(), parts.end(), holds);
}

int64_t Interior::Sample(const Expr& expr) const {
  int64_t value = expr.constant();
  for (const Term& term : expr.terms()) {
    value = CheckedAdd(value, CheckedMul(Sample(term.atom), term.coefficient));
  }
  return value;
}

int64_t Interior::Sample(const Atom& atom) const {
  if (atom->op == Op::kSymbol) {
    const auto value = probe_.find(atom->symbol);
    return value == probe_.end() ? 0 : value->second;
  }
  if (atom->op == Op::kSelect) return Sample(Holds(atom->cond) ? atom->a : atom->b);
  // The middle of a fused loop is often the very edge of its inner coordinate.
  if (coordinates_.count(atom) != 0) return Sample(atom->b) / 2;
  return Apply(atom->op, Sample(atom->a), Sample(atom->b)).AsConstant().value_or(0);
}

}  // namespace padsched::core
