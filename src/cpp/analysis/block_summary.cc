#include "analysis/block_summary.h"

#include <algorithm>

#include "analysis/convolution.h"
#include "analysis/gathers.h"
#include "analysis/independence.h"
#include "analysis/long_reduction.h"
#include "analysis/sliding_window.h"
#include "analysis/window.h"
#include "lift/gradient_block.h"
#include "lift/refusal.h"
#include "tir/sum.h"

namespace padsched {
namespace {

bool IsMove(const tir::Expr& value, Translator& translator) {
  const auto choice = value.As<tir::Choice>();
  if (!choice) return value.kind() == tir::Kind::kLoad || tir::Collect<tir::Load>(value).empty();
  return translator.MeaningOf(choice->condition()).cond && IsMove(choice->if_true(), translator) &&
         IsMove(choice->if_false(), translator);
}

int WidestData(const tir::Node& body, Translator& translator) {
  int bits = 0;
  tir::Walk(body, [&](const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return true;
    if (translator.Lift(*expr) || translator.MeaningOf(*expr).cond) return false;
    if (const auto sum = expr->As<tir::Sum>()) {
      bits = std::max({bits, sum->dtype().bits(), WidestData(sum->term(), translator)});
      return false;
    }
    bits = std::max(bits, expr->dtype().bits());
    return true;
  });
  return bits;
}

bool IsTransposed(const std::vector<core::Access>& loads, const core::Iterator& axis) {
  const auto moves = [&axis](const auto& index) { return !index || index->DependsOn(axis.symbol); };
  const auto is_used = [](const auto& index) { return !index || !index->AsConstant(); };
  return std::any_of(loads.begin(), loads.end(), [&](const core::Access& load) {
    const auto last = std::find_if(load.indices.rbegin(), load.indices.rend(), is_used);
    return last != load.indices.rend() && std::any_of(last + 1, load.indices.rend(), moves);
  });
}

int FirstAxisWalked(const std::vector<core::Access>& loads, const core::Iterator& axis) {
  if (loads.empty()) return 0;
  const auto& indices = loads[0].indices;
  const auto moves = [&axis](const auto& index) { return index && index->DependsOn(axis.symbol); };
  return static_cast<int>(std::find_if(indices.begin(), indices.end(), moves) - indices.begin());
}

int64_t StrideOf(const std::vector<core::Access>& loads, const core::Iterator& axis,
                 const core::Interior& interior) {
  if (loads.empty() || loads[0].indices.empty()) return 1;
  const core::Expr index = loads[0].indices.back().value_or(0);
  const core::Expr next = core::Substitute(index, {{axis.symbol, axis.Value() + 1}});
  return std::abs(interior.Sample(next - index));
}

void CountLoads(const BlockAnalysis& analysis, InputSummary& input) {
  // Enough to tell light reuse from heavy, and too little to overflow.
  constexpr int64_t kPlenty = int64_t{1} << 24;
  std::vector<core::Access> loads;
  std::vector<core::Access> interior_loads;
  for (size_t i = 0; i < analysis.survey.buffers.size(); ++i) {
    const core::Access& access = analysis.survey.nest.accesses[i];
    const auto same = [&access](const core::Access& load) {
      return load.indices == access.indices;
    };
    if (access.is_store || !analysis.survey.buffers[i].SameAs(input.buffer)) continue;
    input.is_gathered |= std::find(access.indices.begin(), access.indices.end(), std::nullopt) !=
                         access.indices.end();
    if (std::none_of(loads.begin(), loads.end(), same)) loads.push_back(access);
    if (analysis.interior.Holds(access.guard) &&
        std::none_of(interior_loads.begin(), interior_loads.end(), same)) {
      interior_loads.push_back(access);
    }
  }
  input.taps = input.term_taps = static_cast<int64_t>(loads.size());
  input.interior_taps = std::max<int64_t>(static_cast<int64_t>(interior_loads.size()), 1);
  const auto& accesses = analysis.survey.nest.accesses;
  input.is_elementwise = loads.size() == 1 && loads[0].guard.IsTrue() && accesses[0].is_store &&
                         loads[0].indices == accesses[0].indices;
  input.has_channels_last = std::all_of(loads.begin(), loads.end(), [&](const core::Access& load) {
    return !load.indices.empty() && !analysis.axes.empty() &&
           load.indices.back() == analysis.axes.back().Value();
  });
  input.is_summed_along_rows = !analysis.axes.empty() &&
                               !IsTransposed(loads, analysis.axes.back()) &&
                               StrideOf(loads, analysis.axes.back(), analysis.interior) == 1;
  const std::vector<tir::IterVar> iterators = analysis.site.block().iterators();
  for (size_t i = 0; i < iterators.size(); ++i) {
    const core::Iterator& axis = analysis.axes[i];
    const auto moves = [&axis](const core::Access& load) {
      return std::any_of(load.indices.begin(), load.indices.end(), [&axis](const auto& index) {
        return !index || index->DependsOn(axis.symbol);
      });
    };
    const int64_t extent =
        std::clamp<int64_t>(analysis.interior.Sample(axis.range.Extent()), 1, kPlenty);
    if (!iterators[i].IsSpatial()) {
      input.taps = std::min(input.taps * extent, kPlenty);
      input.interior_taps = std::min(input.interior_taps * extent, kPlenty);
    } else if (std::none_of(loads.begin(), loads.end(), moves)) {
      input.reuse = std::min(input.reuse * extent, kPlenty);
    }
    if (iterators[i].IsSpatial() && extent > 1) {
      input.is_transposed = IsTransposed(loads, axis);
      input.row_axis = FirstAxisWalked(loads, axis);
      input.stride = StrideOf(interior_loads, axis, analysis.interior);
    }
  }
}

bool HasSlowMath(const tir::Expr& value) {
  const std::vector<tir::Expr> parts = tir::Collect<tir::Expr>(value);
  return std::any_of(parts.begin(), parts.end(), [](const tir::Expr& part) {
    const bool is_function = tir::Call::Matches(part) && !tir::Choice::Matches(part);
    return (is_function || tir::IsDivision(part.kind())) && part.dtype().IsAnyFloat();
  });
}

bool DividesBySizes(const tir::Stmt& body) {
  const std::vector<tir::Binary> parts = tir::Collect<tir::Binary>(body);
  return std::any_of(parts.begin(), parts.end(), [](const tir::Binary& part) {
    return part.kind() == tir::Kind::kFloorDiv && !part.b().AsInt();
  });
}

ConvolutionSummary Outline(const Convolution& found) {
  const auto outline = [](const Slide& slide) {
    return SlideSummary{slide.axis.range.end.AsConstant(), slide.stride, slide.Taps(),
                        slide.dilation};
  };
  core::Expr planes = 1;
  for (const core::Iterator& plane : found.planes) planes = planes * plane.range.end;
  return {found.input, planes.AsConstant(), found.filters.range.end.constant(), outline(found.rows),
          outline(found.columns)};
}

void Describe(const BlockAnalysis& analysis, BlockSummary& summary) {
  Translator& translator = *analysis.translator;
  summary.is_pad = analysis.IsPad() || (!analysis.axes.empty() &&
                                        analysis.site.block().annotations().Has(kGradientKey));
  summary.is_unscheduled = !analysis.axes.empty() && IsUnscheduled(analysis);
  summary.is_independent = HasIndependentUpdates(analysis);
  summary.terms = WindowSize(analysis);
  summary.reduces_whole_axes = MatchLongReduction(analysis).has_value();
  if (const auto found = MatchConvolution(analysis)) summary.convolution = Outline(*found);
  summary.slides_over = InputOfSlidingWindow(analysis);
  const std::vector<tir::IterVar> iterators = summary.block.iterators();
  for (size_t i = 0; i < analysis.axes.size(); ++i) {
    summary.extents.push_back(analysis.axes[i].range.Extent().AsConstant());
    (iterators[i].IsSpatial() ? summary.spatial_extents : summary.window_extents)
        .push_back(summary.extents.back());
    if (summary.window_extents.empty()) ++summary.leading_axes;
    if (analysis.cuts[i]) summary.cut_axes.push_back(static_cast<int>(i));
  }
  for (InputSummary& input : summary.inputs) CountLoads(analysis, input);
  const auto store = analysis.body.As<tir::Store>();
  if (!store) return;
  const tir::DataType element = store->buffer().element_type();
  summary.element_bits = element.bits() * element.lanes();
  summary.widest_bits = std::max(WidestData(*store, translator), summary.element_bits);
  summary.rounds_each_operation = element.RoundsEachOperation();
  if (summary.element_bits % 8 != 0) return;  // Threads would share bytes.
  if (Reduces(analysis.site.block())) return;

  CheckPlainBody(analysis);
  CheckIndependentIterations(analysis);
  summary.is_single_store = true;
  summary.is_resize = !ResizedAxes(analysis).empty();
  summary.has_loaded_shifts = !LoadedShifts(analysis).empty();
  summary.has_slow_math = HasSlowMath(store->value());
  summary.is_move = IsMove(store->value(), translator);
  const auto& accesses = analysis.survey.nest.accesses;
  summary.is_identity =
      store->value().kind() == tir::Kind::kLoad && accesses[0].indices == accesses[1].indices;
}

}  // namespace

BlockSummary Summarize(const BlockSite& site) {
  const tir::Block block = site.block();
  BlockSummary summary(block);
  const tir::AccessRegions regions = block.regions();
  for (const tir::BufferRegion& region : regions.writes) summary.outputs.push_back(region.buffer());
  for (const tir::BufferRegion& region : regions.reads) summary.inputs.push_back({region.buffer()});
  // Such as a finished kernel, whose analysis would take longer than it took to build.
  if (block.iterators().empty() && !tir::Store::Matches(block.body())) return summary;
  summary.divides_by_sizes = DividesBySizes(block.body());
  try {
    Translator translator;
    Describe(BlockAnalysis(site, translator), summary);
  } catch (const Refusal&) {
    return summary;  // With what was found up to there.
  }
  return summary;
}

}  // namespace padsched
