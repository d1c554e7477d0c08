#include "analysis/read_checks.h"

#include <algorithm>

#include "core/read_bounds.h"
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
    if (access.is_store || !analysis.steady.HasBoundaryLogic(access)) continue;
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

}  // namespace

void RefuseStrayReads(const BlockAnalysis& analysis) {
  const Translator& translator = *analysis.translator;
  const auto holds_for_typical_sizes = [&analysis](const core::Cond& in_bounds) {
    return analysis.steady.Holds(in_bounds);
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
    const core::Cond required = !found.check.reached || found.check.in_bounds;
    const auto symbols = core::Select(required, 1, 0).Symbols();
    const auto in_signature = [&known](core::SymbolId id) { return known.count(id) != 0; };
    if (!std::all_of(symbols.begin(), symbols.end(), in_signature)) continue;
    if (!asserted.insert(required).second) continue;
    const std::string message = "block " + Quoted(analysis.site.block().name()) + " cannot pad " +
                                DescribeAxis(found, translator) +
                                ": the axis is empty, or too short for this pad";
    assertions.push_back(PinDivisions(tir::AssertValue(translator.Emit(required), message)));
  }
  return assertions;
}

}  // namespace padsched
