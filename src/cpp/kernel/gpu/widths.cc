#include "kernel/gpu/widths.h"

#include <algorithm>

#include "core/magnitude.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// Leaves room for the threads that a last, partial block has to spare.
constexpr double kLargestNarrow = (int64_t{1} << 31) - (int64_t{1} << 20);

// Those that are computed where `sizes` holds.
std::vector<core::Expr> Coordinates(const BlockAnalysis& analysis, const core::Cond& sizes) {
  const core::Facts facts = analysis.facts.With(sizes);
  const auto is_reached = [&](const core::Cond& guard) {
    return sizes.IsTrue() || !facts.With(guard).IsContradictory();
  };
  std::vector<core::Expr> values;
  for (const core::Iterator& axis : analysis.axes) values.push_back(axis.range.end);
  for (const core::Site& site : analysis.survey.nest.sites) {
    if (is_reached(site.guard)) values.push_back(site.value);
  }
  for (const core::Access& access : analysis.survey.nest.accesses) {
    if (!is_reached(access.guard)) continue;
    for (const auto& index : access.indices) values.push_back(index.value_or(0));
  }
  return values;
}

bool HasNarrowOffsets(const BlockAnalysis& analysis) {
  double elements = 1;
  for (const core::Iterator& axis : analysis.axes)
    elements *= static_cast<double>(axis.range.end.AsConstant().value_or(INT32_MAX));
  return elements <= kLargestNarrow &&
         std::all_of(
             analysis.survey.buffers.begin(), analysis.survey.buffers.end(),
             [&](const tir::Buffer& buffer) {
               double size = 1;
               for (const tir::Expr& extent : buffer.shape()) {
                 size *= static_cast<double>(
                     analysis.translator->Lift(extent).value_or(INT32_MAX).AsConstant().value_or(
                         INT32_MAX));
               }
               return buffer.IsDense() && size <= kLargestNarrow;
             });
}

}  // namespace

GpuWidths ChooseWidths(const BlockAnalysis& analysis, const core::Expr& row_length,
                       const core::Cond& ordinary) {
  std::vector<core::Expr> values = Coordinates(analysis, ordinary);
  values.push_back(row_length);
  GpuWidths widths;
  widths.symbols = row_length.Symbols();
  for (const core::Expr& value : Coordinates(analysis, core::Cond()))
    widths.symbols.merge(value.Symbols());
  std::vector<core::Iterator> iterators = analysis.axes;
  for (const tir::Sum& sum : tir::Collect<tir::Sum>(analysis.body)) {
    const core::Expr count = analysis.translator->Lift(sum.count()).value_or(INT32_MAX);
    iterators.push_back({analysis.translator->SymbolOf(sum.counter()), {0, count}});
  }
  for (const core::Iterator& iterator : iterators) widths.symbols.erase(iterator.symbol);

  for (const int bits : {28, 24, 20}) {
    const int64_t limit = int64_t{1} << bits;
    const std::function<double(core::SymbolId)> bound = [&](core::SymbolId id) {
      for (const core::Iterator& iterator : iterators) {
        if (iterator.symbol == id) return core::PeakMagnitude(iterator.range.end, bound);
      }
      return static_cast<double>(limit);
    };
    const auto fits = [&bound](const core::Expr& value) {
      return core::PeakMagnitude(value, bound) <= kLargestNarrow;
    };
    if (!std::all_of(values.begin(), values.end(), fits)) continue;
    widths.narrow_coordinates = true;
    widths.narrow_offsets = HasNarrowOffsets(analysis);
    for (const core::SymbolId id : widths.symbols) {
      widths.provided =
          widths.provided && core::Interval{-limit, limit}.Contains(core::Expr::Symbol(id));
    }
    break;
  }
  return widths;
}

}  // namespace padsched
