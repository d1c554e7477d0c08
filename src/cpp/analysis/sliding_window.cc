#include "analysis/sliding_window.h"

#include <algorithm>

#include "analysis/window.h"

namespace padsched {
namespace {

bool IsLinear(const std::optional<core::Expr>& index, const BlockAnalysis& stage) {
  constexpr int64_t kSteepest = 1024;
  return index &&
         std::all_of(stage.axes.begin(), stage.axes.end(), [&](const core::Iterator& axis) {
           return std::abs(index->Slope(axis.symbol).value_or(INT32_MAX)) <= kSteepest;
         });
}

bool Overlaps(const core::Expr& index, const BlockAnalysis& stage) {
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  int64_t step = 0;
  int64_t reach = 0;
  for (size_t i = 0; i < iterators.size(); ++i) {
    const int64_t slope = std::abs(index.Coefficient(stage.axes[i].symbol));
    const int64_t extent = stage.axes[i].range.Extent().AsConstant().value_or(2);
    if (!iterators[i].IsSpatial()) reach += slope * (extent - 1);
    if (iterators[i].IsSpatial() && extent > 1) step = std::max(step, slope);
  }
  return step > 0 && reach >= step;
}

}  // namespace

std::optional<tir::Buffer> InputOfSlidingWindow(const BlockAnalysis& stage) {
  if (!WindowSize(stage)) return std::nullopt;
  const std::vector<core::Access>& accesses = stage.survey.nest.accesses;
  const auto is_linear = [&stage](const auto& index) { return IsLinear(index, stage); };
  const auto overlaps = [&stage](const auto& index) { return Overlaps(index.value_or(0), stage); };
  for (const core::Access& access : accesses) {
    const auto differs = [&access](const core::Access& other) {
      return other.buffer == access.buffer && (other.is_store || other.indices != access.indices);
    };
    if (std::none_of(accesses.begin(), accesses.end(), differs) &&
        std::all_of(access.indices.begin(), access.indices.end(), is_linear) &&
        std::any_of(access.indices.begin(), access.indices.end(), overlaps))
      return stage.survey.buffers[&access - accesses.data()];
  }
  return std::nullopt;
}

}  // namespace padsched
