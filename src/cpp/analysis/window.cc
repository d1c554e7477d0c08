#include "analysis/window.h"

#include "analysis/independence.h"
#include "lift/directives.h"
#include "tir/walk.h"

namespace padsched {

std::optional<tir::Load> Accumulator(const tir::Store& update) {
  const auto combine = update.value().As<tir::Binary>();
  if (!combine) return std::nullopt;
  const tir::Load expected = tir::Load::Make(update.buffer(), update.indices());
  for (const auto& [side, other] :
       {std::pair(combine->a(), combine->b()), std::pair(combine->b(), combine->a())}) {
    if (tir::StructurallyEqual(side, expected) && !tir::Mentions(other, update.buffer()))
      return side.To<tir::Load>();
  }
  return std::nullopt;
}

std::optional<PlainReduction> MatchPlainReduction(const BlockAnalysis& analysis) {
  const auto init = analysis.site.block().init().value_or(tir::NoOp()).As<tir::Store>();
  const auto update = analysis.body.As<tir::Store>();
  if (!init || !update || !IsUnscheduled(analysis) || !tir::DefinitionsUnder(*update).empty() ||
      !tir::StructurallyEqual(tir::Load::Make(init->buffer(), init->indices()),
                              tir::Load::Make(update->buffer(), update->indices())) ||
      !HasIndependentUpdates(analysis))
    return std::nullopt;
  return PlainReduction{*init, *update};
}

std::optional<int64_t> WindowSize(const BlockAnalysis& analysis) {
  const auto reduction = MatchPlainReduction(analysis);
  if (!reduction || !Accumulator(reduction->update) ||
      !reduction->update.buffer().element_type().RoundsEachOperation() ||
      !tir::Collect<tir::Load>(reduction->init.value()).empty())
    return std::nullopt;
  int64_t size = 1;
  const std::vector<tir::IterVar> iterators = analysis.site.block().iterators();
  const std::vector<tir::For> loops = analysis.site.Loops();
  for (size_t i = 0; i < iterators.size(); ++i) {
    if (iterators[i].IsSpatial()) continue;
    const int64_t extent = analysis.axes[i].range.begin.AsConstant()
                               ? analysis.axes[i].range.Extent().AsConstant().value_or(0)
                               : 0;
    // A window that its user wants cut has to stay a loop.
    if (!iterators[i].IsReduction() || extent < 1 || extent > INT32_MAX / size ||
        tir::Mentions(reduction->init, iterators[i].var()) ||
        PolicyOf(loops[i]) == core::Policy::kAlways) {
      return std::nullopt;
    }
    size *= extent;
  }
  return size;
}

}  // namespace padsched
