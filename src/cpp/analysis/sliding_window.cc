#include "analysis/sliding_window.h"

#include "analysis/window.h"

namespace padsched {
namespace {

std::optional<LinearIndex> AsLinear(const std::optional<core::Expr>& index,
                                    const BlockAnalysis& stage) {
  constexpr int64_t kSteepest = 1024;
  if (!index) return std::nullopt;
  LinearIndex linear{*index, {}};
  for (const core::Iterator& axis : stage.axes) {
    const auto slope = index->Slope(axis.symbol);
    if (!slope || std::abs(*slope) > kSteepest) return std::nullopt;
    linear.slopes.push_back(*slope);
    linear.start = linear.start - axis.Value() * *slope;
  }
  return linear;
}

bool Overlaps(const LinearIndex& index, const BlockAnalysis& stage) {
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  int64_t step = 0;
  int64_t reach = 0;
  for (size_t i = 0; i < iterators.size(); ++i) {
    const int64_t slope = std::abs(index.slopes[i]);
    const int64_t extent = stage.axes[i].range.Extent().AsConstant().value_or(2);
    if (!iterators[i].IsSpatial()) reach += slope * (extent - 1);
    if (iterators[i].IsSpatial() && extent > 1) step = std::max(step, slope);
  }
  return step > 0 && reach >= step;
}

}  // namespace

std::optional<SlidingWindow> MatchSlidingWindow(const BlockAnalysis& stage) {
  if (!WindowSize(stage)) return std::nullopt;
  const std::vector<core::Access>& accesses = stage.survey.nest.accesses;
  for (const core::Access& access : accesses) {
    const auto differs = [&access](const core::Access& other) {
      return other.buffer == access.buffer && (other.is_store || other.indices != access.indices);
    };
    if (std::any_of(accesses.begin(), accesses.end(), differs)) continue;
    SlidingWindow window{stage.survey.buffers[&access - accesses.data()], {}};
    bool overlaps = false;
    for (const auto& index : access.indices) {
      if (const auto linear = AsLinear(index, stage)) {
        window.indices.push_back(*linear);
        overlaps |= Overlaps(*linear, stage);
      }
    }
    if (overlaps && window.indices.size() == access.indices.size()) return window;
  }
  return std::nullopt;
}

}  // namespace padsched
