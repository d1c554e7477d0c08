#include "core/regions.h"

#include <algorithm>
#include <cstdlib>

namespace padsched::core {
namespace {

std::optional<size_t> Owner(const Expr& constraint, const std::vector<Iterator>& axes,
                            const Interior& interior) {
  std::optional<size_t> owner;
  int64_t widest = -1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Iterator& axis = axes[i];
    if (!constraint.DependsOn(axis.symbol)) continue;
    const int64_t span =
        std::abs(interior.Sample(Substitute(constraint, {{axis.symbol, axis.range.end}}) -
                                 Substitute(constraint, {{axis.symbol, axis.range.begin}})));
    if (span > widest) {
      owner = i;
      widest = span;
    }
  }
  return owner;
}

}  // namespace

std::vector<std::optional<Cut>> CutAxes(const std::vector<Iterator>& axes,
                                        const std::vector<Expr>& constraints,
                                        const Interior& interior, const Facts& facts) {
  std::vector<std::vector<Expr>> owned(axes.size());
  for (const Expr& constraint : constraints) {
    if (const auto owner = Owner(constraint, axes, interior)) owned[*owner].push_back(constraint);
  }
  std::vector<std::optional<Cut>> cuts;
  cuts.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    std::vector<Iterator> others = axes;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    cuts.push_back(CutIterator(axes[i], owned[i], others, facts));
  }
  return cuts;
}

bool Region::IsInterior() const {
  return std::all_of(slices.begin(), slices.end(),
                     [](const Slice& slice) { return slice.part.side == Side::kInterior; });
}

Cond Region::Holds() const {
  Cond holds;
  for (const Slice& slice : slices) holds = holds && slice.part.holds;
  return holds;
}

std::optional<std::vector<Region>> PlanRegions(const std::vector<AxisCut>& cuts) {
  std::vector<Region> regions(1);
  for (const AxisCut& axis : cuts) {
    std::vector<Region> refined;
    for (const Region& region : regions) {
      if (!region.IsInterior() && !CutsInsideEdges(axis.policy)) {
        refined.push_back(region);
        continue;
      }
      for (const Part& part : axis.cut.parts) {
        refined.push_back(region);
        refined.back().slices.push_back({axis.axis, part});
      }
    }
    if (refined.size() > kMaxPieces) return std::nullopt;
    regions = std::move(refined);
  }
  return regions;
}

}  // namespace padsched::core
