#include "kernel/gpu/layout.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checked.h"
#include "core/cost_model.h"

namespace padsched {
namespace {

using core::CeilDiv;
using core::Policy;

constexpr int64_t kSeveralElements = 4;
// AUTO cuts if this share of all launched threads has work in an interior block. Below it, the
// idle threads of ragged tiles cost more than the boundary logic does.
constexpr double kLeastInteriorShare = 0.6;

std::optional<int64_t> SizeOf(const core::Iterator& axis) { return axis.range.end.AsConstant(); }

// Whether the taps of a load differ along the axis, so that adjacent outputs share some.
bool WindowSpans(const BlockAnalysis& analysis, size_t axis) {
  std::set<core::Expr, core::StructuralOrder> indices;
  for (const core::Access& access : analysis.survey.nest.accesses) {
    for (const auto& index : access.indices) {
      if (!access.is_store && index && index->DependsOn(analysis.axes[axis].symbol))
        indices.insert(*index);
    }
  }
  return indices.size() > 1;
}

std::vector<int64_t> PlanCell(const BlockAnalysis& analysis, const GpuShape& shape) {
  const std::vector<core::Iterator>& axes = analysis.axes;
  std::vector<int64_t> cell(axes.size(), 1);
  // Scalar stores are coalesced only if adjacent threads make them, so a row is never ragged.
  if (StoresAtOwnIterators(analysis))
    cell.back() = std::gcd<int64_t>(SizeOf(axes.back()).value_or(1), shape.lanes);
  for (size_t axis = axes.size() - 1; axis-- > 0;) {
    if (SizeOf(axes[axis]) == 1) continue;
    const int64_t wanted =
        WindowSpans(analysis, axis)
            ? shape.rows
            : std::min<int64_t>(shape.rows, CeilDiv(kSeveralElements, cell.back()));
    cell[axis] = std::clamp<int64_t>(SizeOf(axes[axis]).value_or(wanted), 1, wanted);
    break;
  }
  return cell;
}

std::vector<int64_t> PlanTile(const BlockAnalysis& analysis, const std::vector<int64_t>& cell,
                              int64_t threads) {
  std::vector<int64_t> tile(cell.size(), 1);
  int64_t used = 1;
  for (size_t axis = cell.size(); axis-- > 0;) {
    const auto outer = analysis.cuts.begin() + static_cast<std::ptrdiff_t>(axis);
    const bool spares_threads =
        used < kWarp &&
        std::any_of(analysis.cuts.begin(), outer, [](const auto& cut) { return cut.has_value(); });
    const int64_t free_threads =
        std::max<int64_t>((spares_threads ? std::min(kWarp, threads) : threads) / used, 1);
    const auto size = SizeOf(analysis.axes[axis]);
    const int64_t cells = size ? std::max<int64_t>(CeilDiv(*size, cell[axis]), 1) : free_threads;
    tile[axis] = std::min(cells, free_threads);
    used *= tile[axis];
  }
  return tile;
}

// Of all the threads that tiles would launch. Nothing if a size is symbolic.
std::optional<double> InteriorShare(const BlockAnalysis& analysis, const GpuLayout& layout,
                                    const std::vector<size_t>& cut_axes) {
  double share = 1;
  for (size_t axis = 0; axis < analysis.axes.size(); ++axis) {
    const auto size = SizeOf(analysis.axes[axis]);
    const int64_t span = layout.cell[axis] * layout.tile[axis];
    const auto& cut = analysis.cuts[axis];
    const bool is_cut = cut && std::count(cut_axes.begin(), cut_axes.end(), axis) != 0;
    if (!size && !is_cut && span == 1) continue;
    if (!size) return std::nullopt;
    int64_t inside = *size;
    if (is_cut) {
      const auto begin = cut->interior.begin.AsConstant();
      const auto end = cut->interior.end.AsConstant();
      if (!begin || !end) return std::nullopt;
      inside = std::max<int64_t>(
          (*end >= *size ? *size : *end / span * span) - (CeilDiv(*begin, span) * span), 0);
    }
    share *= static_cast<double>(inside) /
             static_cast<double>(std::max<int64_t>(CeilDiv(*size, span), 1) * span);
  }
  return share;
}

core::Verdict JudgeTiles(const BlockAnalysis& analysis, const GpuShape& shape,
                         const GpuLayout& layout, const std::vector<size_t>& axes) {
  if (axes.empty() || axes.back() + 1 != analysis.axes.size())
    return {false, "a thread's elements share its index work"};
  const auto share = InteriorShare(analysis, layout, axes);
  if (!share) return {false, "at a small size, most threads of a tile would idle"};
  if (!shape.is_stencil && layout.cell.back() < shape.lanes)
    return {false, "tiles of these rows could not store whole vectors"};
  const std::string interior = std::to_string(std::lround(*share * 100)) + "% of the threads";
  if (*share < kLeastInteriorShare)
    return {false, "only " + interior + " would be in interior blocks"};
  return {true, interior + " are in interior blocks"};
}

std::string AxisName(const BlockAnalysis& analysis, size_t axis) {
  return analysis.site.Loops()[axis].var().name();
}

void RefuseIdleAlways(const BlockAnalysis& analysis) {
  const std::vector<tir::For> loops = analysis.site.Loops();
  std::vector<tir::For> cuttable;
  for (size_t axis = 0; axis < loops.size(); ++axis) {
    if (analysis.cuts[axis]) cuttable.push_back(loops[axis]);
  }
  for (size_t axis = 0; axis < loops.size(); ++axis) {
    if (analysis.cuts[axis] || PolicyOfAxis(analysis, axis) != Policy::kAlways) continue;
    throw AlwaysRefusal(loops[axis], analysis.site.block().name(),
                        "no boundary condition depends on it", cuttable);
  }
}

void PlanCuts(const BlockAnalysis& analysis, const GpuShape& shape, GpuLayout& layout,
              NestReport& report) {
  const auto policy_of = [&analysis](size_t axis) {
    return PolicyOfAxis(analysis, axis).value_or(Policy::kAuto);
  };
  std::vector<size_t> automatic;
  for (size_t axis = 0; axis < analysis.axes.size(); ++axis) {
    if (analysis.cuts[axis] && policy_of(axis) == Policy::kAuto) automatic.push_back(axis);
  }
  const core::Verdict verdict = JudgeTiles(analysis, shape, layout, automatic);
  for (size_t axis = 0; axis < analysis.axes.size(); ++axis) {
    if (!analysis.cuts[axis]) continue;
    const Policy policy = policy_of(axis);
    core::Verdict own = policy == Policy::kAuto
                            ? verdict
                            : core::Verdict{policy != Policy::kNever, "its policy says so"};
    if (own.cut && report.bodies * 2 >= core::kMaxPieces)
      own = {false, "the kernel has as many bodies as it may"};
    if (own.cut && policy != Policy::kAuto) {
      layout.cuts.push_back({axis});
      report.bodies *= 2;
    }
    report.loops.push_back({AxisName(analysis, axis), policy, own.cut, own.reason});
  }
  if (!verdict.cut) return;
  layout.cuts.push_back(automatic);
  layout.last_cut_is_auto = true;
  report.bodies += 1;
}

}  // namespace

GpuLayout PlanGpuLayout(const BlockAnalysis& analysis, const GpuShape& shape, NestReport& report) {
  RefuseIdleAlways(analysis);
  GpuLayout layout;
  layout.cell = PlanCell(analysis, shape);
  layout.tile = PlanTile(analysis, layout.cell, shape.threads);
  PlanCuts(analysis, shape, layout, report);
  if (!layout.cuts.empty()) {
    layout.kind = GpuLayout::Kind::kTiles;
    layout.threads =
        std::accumulate(layout.tile.begin(), layout.tile.end(), int64_t{1}, std::multiplies<>());
    return layout;
  }
  layout.threads = shape.threads;
  layout.lanes = shape.lanes;
  if (shape.is_stencil) {
    layout.kind = GpuLayout::Kind::kCells;
    return layout;
  }
  layout.first_row_axis = analysis.axes.size() - 1;
  int64_t row = 1;
  for (; layout.first_row_axis > 0; --layout.first_row_axis) {
    row *= std::min<int64_t>(SizeOf(analysis.axes[layout.first_row_axis]).value_or(shape.lanes),
                             shape.lanes);
    if (row >= shape.lanes) break;
  }
  return layout;
}

}  // namespace padsched
