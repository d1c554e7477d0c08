#include "analysis/loop_nest.h"

#include <algorithm>

#include "core/simplify.h"
#include "tir/walk.h"

namespace padsched {
namespace {

core::Expr WithKnownValues(const core::Expr& expr, const core::Facts& facts) {
  core::Substitution values;
  for (const core::SymbolId symbol : expr.Symbols()) {
    const core::ConstantBounds bounds = facts.Bounds(core::Expr::Symbol(symbol));
    if (bounds.min && bounds.min == bounds.max) values[symbol] = *bounds.min;
  }
  return core::Substitute(expr, values);
}

}  // namespace

Scope Scope::AtTopOf(const tir::Function& function, Translator& translator) {
  Scope scope;
  scope.facts = translator.SignatureFacts(function);
  scope.around.samples = translator.TypicalValues(function);
  for (const auto& sample : scope.around.samples) scope.symbols.insert(sample.first);
  return scope;
}

Scope Scope::Assuming(const core::Cond& cond) const { return {facts.With(cond), symbols, around}; }

Scope Scope::Inside(const core::Iterator& loop) const {
  Scope scope = Assuming(loop.InRange());
  scope.symbols.insert(loop.symbol);
  scope.around.iterators.push_back(loop);
  return scope;
}

core::Cond LoopCut::InInterior() const {
  if (!ranges) return coordinates;
  const core::Part* part = ranges->Find(core::Side::kInterior);
  return part == nullptr ? core::Cond(false) : part->holds && coordinates;
}

bool LoopCut::IsMajor(const core::Part& part, const core::Interior& interior) const {
  constexpr int64_t kLargestRatio = 4;
  if (part.side == core::Side::kInterior) return true;
  return has_seams && ranges &&
         interior.Sample(part.range.Extent()) >=
             core::CeilDiv(interior.Sample(ranges->interior.Extent()), kLargestRatio).constant();
}

LoopNest::LoopNest(const tir::For& outermost, const Scope& scope, Translator& translator)
    : translator_(&translator), interior_(SurveyCode(outermost, scope.around, translator).nest) {
  for (const tir::For& loop : tir::LoopsUnder(outermost)) {
    std::vector<core::Iterator>& inner = inner_[translator.SymbolOf(loop.var())];
    for (const tir::For& nested : tir::LoopsUnder(loop.body())) {
      if (const auto iterator = translator.LiftLoop(nested)) inner.push_back(*iterator);
    }
    for (const tir::Let& sum : tir::Collect<tir::Let>(loop.body())) {
      if (const auto window = translator.LiftWindow(sum)) inner.push_back(*window);
    }
  }
}

LoopCut LoopNest::CutOf(const tir::For& loop, const Scope& scope) const {
  const auto iterator = translator_->LiftLoop(loop);
  if (!iterator) return {std::nullopt, core::Cond()};
  const Scope inside = scope.Inside(*iterator);
  const auto in_scope = [&inside](core::SymbolId id) { return inside.symbols.count(id) != 0; };
  std::vector<core::Expr> solvable;
  core::Cond coordinates;
  for (const core::Expr& constraint : interior_.constraints()) {
    if (!constraint.DependsOn(iterator->symbol)) continue;
    const auto worst = core::WorstCase(constraint, inner_.at(iterator->symbol));
    if (!worst || !worst->DependsOn(iterator->symbol)) continue;
    const std::set<core::SymbolId> symbols = worst->Symbols();
    if (!std::all_of(symbols.begin(), symbols.end(), in_scope)) continue;
    if (core::SolveFor(iterator->symbol, *worst)) {
      // Such a loop is split only where its parts have constant extents.
      const bool needs_constants = loop.loop_kind() == tir::LoopKind::kVectorized ||
                                   loop.loop_kind() == tir::LoopKind::kUnrolled;
      solvable.push_back(needs_constants ? WithKnownValues(*worst, scope.facts) : *worst);
    } else if (!core::MayDivideByZero(*worst, inside.facts)) {
      const core::Cond test = core::Simplify(core::Cond::NonNegative(*worst), inside.facts);
      if (!test.IsFalse()) coordinates = coordinates && test;
    }
  }
  return {core::CutIterator(*iterator, solvable, {}, scope.facts), coordinates};
}

core::Cond LoopNest::InnerInterior(const tir::For& loop, const core::Cond& own,
                                   const core::Facts& facts) const {
  const core::SymbolId symbol = translator_->SymbolOf(loop.var());
  const std::vector<core::Iterator>& inner = inner_.at(symbol);
  core::Facts settled = facts.With(own);
  for (const core::Iterator& iterator : inner) settled = settled.With(iterator.InRange());
  core::Cond interior;
  for (const core::Expr& constraint : interior_.constraints()) {
    const core::Cond cond = core::Cond::NonNegative(constraint);
    const auto varies = [&constraint](const core::Iterator& i) {
      return constraint.DependsOn(i.symbol);
    };
    if (std::none_of(inner.begin(), inner.end(), varies)) continue;
    if (!constraint.DependsOn(symbol) || !settled.Proves(cond)) interior = interior && cond;
  }
  return interior;
}

}  // namespace padsched
