#include "analysis/read_checks.h"

#include <algorithm>

#include "core/read_bounds.h"
#include "core/simplify.h"
#include "lift/refusal.h"
#include "lift/resolver.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {
namespace {

struct BufferCheck {
  tir::Buffer buffer;
  core::Expr size;
  core::ReadCheck check;
};

std::vector<BufferCheck> UnprovedChecks(
    const BlockAnalysis& analysis,
    const std::function<bool(const core::Cond&)>& is_excused = nullptr) {
  // The body as written: simplifying it may have dropped the very division that must not fail.
  const Survey written =
      SurveyCode(InlineIndexLets(analysis.site.block().body(), *analysis.translator), {},
                 *analysis.translator);
  std::vector<BufferCheck> checks;
  for (size_t i = 0; i < written.buffers.size(); ++i) {
    const core::Access& access = written.nest.accesses[i];
    if (access.is_store || !analysis.interior.HasBoundaryLogic(access)) continue;
    const tir::Buffer& buffer = written.buffers[i];
    std::vector<core::Expr> shape;
    for (const tir::Expr& size : buffer.shape()) {
      if (const auto value = analysis.translator->Lift(size)) shape.push_back(*value);
    }
    if (shape.size() != access.indices.size()) continue;
    for (const core::ReadCheck& check : core::UnprovedReads(
             access, shape, analysis.axes, analysis.cuts, analysis.facts, is_excused)) {
      checks.push_back({buffer, shape[check.axis], check});
    }
  }
  return checks;
}

std::string DescribeAxis(const BufferCheck& found, const Translator& translator) {
  return "axis " + std::to_string(found.check.axis) + " of " + Quoted(found.buffer.name()) +
         ", whose size is " + translator.Format(found.size);
}

// Whether the loops may leave out part of the domain, so that an iteration in it may never run.
bool MaySkipIterations(const BlockAnalysis& analysis) {
  const auto& path = analysis.site.path;
  if (!analysis.around.iterators.empty() ||
      std::any_of(path.begin(), path.end(), tir::If::Matches)) {
    return true;
  }
  const tir::Realize realize = analysis.site.realize();
  const auto predicate = analysis.translator->MeaningOf(realize.predicate()).cond;
  core::Cond bound_in_domain;
  for (size_t i = 0; i < analysis.axes.size(); ++i) {
    const auto value = analysis.translator->Lift(realize.bindings()[i]);
    if (!value) return true;
    bound_in_domain = bound_in_domain && analysis.axes[i].range.Contains(*value);
  }
  return !predicate ||
         !analysis.facts.With(analysis.loop_facts && bound_in_domain).Proves(*predicate);
}

// `required` as `size >= least`, where that is all that it says. TVM would carry its longer
// spelling through every later proof.
core::Cond AsLeastSize(const core::Cond& required, const core::Facts& facts) {
  constexpr int64_t kMostTried = 4096;
  const auto symbols = core::Select(required, 1, 0).Symbols();
  if (symbols.size() != 1) return required;
  const core::Expr size = core::Expr::Symbol(*symbols.begin());
  if (!facts.Proves(core::GreaterEqual(size, 0))) return required;
  int64_t enough = 2;
  while (!core::Simplify(required, facts.With(core::GreaterEqual(size, enough))).IsTrue()) {
    enough *= 2;
    if (enough > kMostTried) return required;
  }
  int64_t least = 0;
  for (int64_t value = 0; value < enough; ++value) {
    const core::Cond there = core::Substitute(required, {{*symbols.begin(), value}});
    if (there.IsFalse() && least == value) {
      ++least;
    } else if (!there.IsTrue()) {
      return required;
    }
  }
  return least == 0 ? core::Cond() : core::GreaterEqual(size, least);
}

}  // namespace

void RefuseStrayReads(const BlockAnalysis& analysis) {
  const Translator& translator = *analysis.translator;
  const auto holds_for_typical_sizes = [&analysis](const core::Cond& in_bounds) {
    return analysis.interior.Holds(in_bounds);
  };
  for (const BufferCheck& found : UnprovedChecks(analysis, holds_for_typical_sizes)) {
    if (!found.check.always_fails) continue;
    core::Cond there = analysis.loop_facts && analysis.placement;
    std::string iteration;
    for (const auto& [symbol, position] : found.check.iteration) {
      there = there && core::Equal(core::Expr::Symbol(symbol), position);
      iteration += (iteration.empty() ? "" : ", ") + translator.Format(position);
    }
    if (analysis.facts.With(there).IsContradictory()) continue;
    throw Refusal("it reads out of bounds. Iteration (" + iteration + ") reads index " +
                  translator.Format(found.check.index) + " on " + DescribeAxis(found, translator) +
                  ". `padsched.ops.pad` builds a pad that is right at any width");
  }
}

std::vector<tir::Stmt> SizeAssertions(const BlockAnalysis& analysis) {
  std::vector<tir::Stmt> assertions;
  if (MaySkipIterations(analysis)) return assertions;
  const Translator& translator = *analysis.translator;
  const auto& known = analysis.around.samples;
  std::set<core::Cond, core::StructuralOrder> asserted;
  for (const BufferCheck& found : UnprovedChecks(analysis)) {
    const core::Cond required =
        AsLeastSize(!found.check.reached || found.check.in_bounds, analysis.facts);
    const auto symbols = core::Select(required, 1, 0).Symbols();
    const auto in_signature = [&known](core::SymbolId id) { return known.count(id) != 0; };
    if (!std::all_of(symbols.begin(), symbols.end(), in_signature)) continue;
    if (required.IsTrue() || !asserted.insert(required).second) continue;
    const std::string message = "block " + Quoted(analysis.site.block().name()) + " cannot pad " +
                                DescribeAxis(found, translator) +
                                ": the axis is empty, or too short for this pad";
    assertions.push_back(PinDivisions(tir::AssertValue(translator.Emit(required), message)));
  }
  return assertions;
}

}  // namespace padsched
