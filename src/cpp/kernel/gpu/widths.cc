#include "kernel/gpu/widths.h"

#include <algorithm>

#include "core/checked.h"
#include "core/magnitude.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// Leaves room for the threads that a last, partial block has to spare.
constexpr double kLargestNarrow = (int64_t{1} << 31) - (int64_t{1} << 20);

struct Coordinate {
  core::Expr value;
  core::Facts facts;  // Where it is computed.
};

// Those that are computed where `sizes` holds.
std::vector<Coordinate> Coordinates(const BlockAnalysis& analysis, const core::Cond& sizes) {
  const core::Facts facts = analysis.facts.With(sizes);
  std::vector<Coordinate> found;
  const auto add = [&](const std::vector<std::optional<core::Expr>>& values,
                       const core::Cond& guard) {
    const core::Facts there = facts.With(guard);
    if (!sizes.IsTrue() && there.IsContradictory()) return;
    for (const auto& value : values) found.push_back({value.value_or(0), there});
  };
  for (const core::Iterator& axis : analysis.axes) found.push_back({axis.range.end, facts});
  for (const core::GuardedValue& site : analysis.survey.nest.sites) add({site.value}, site.guard);
  for (const core::Access& access : analysis.survey.nest.accesses)
    add(access.indices, access.guard);
  return found;
}

// With each size up to `limit`, or up to what `facts` allow.
bool IsNarrow(const core::Expr& value, const std::vector<core::Iterator>& iterators, int64_t limit,
              const core::Facts* facts) {
  const std::function<double(core::SymbolId)> bound = [&](core::SymbolId id) {
    for (const core::Iterator& iterator : iterators) {
      if (iterator.symbol == id) return core::PeakMagnitude(iterator.range.end, bound);
    }
    if (facts == nullptr) return static_cast<double>(limit);
    const auto known = facts->Bounds(core::Expr::Symbol(id));
    const int64_t most = std::max(-known.min.value_or(-limit), known.max.value_or(limit));
    return static_cast<double>(std::min(most, limit));
  };
  return core::PeakMagnitude(value, bound) <= kLargestNarrow;
}

core::Cond HasNarrowCount(const std::vector<core::Expr>& sizes) {
  try {
    return core::GreaterEqual(static_cast<int64_t>(kLargestNarrow), core::Product(sizes));
  } catch (const core::Overflow&) {
    return core::Cond(false);
  }
}

void LimitOffsets(const BlockAnalysis& stage, GpuWidths& widths) {
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  std::vector<core::Expr> sizes;
  for (size_t axis = 0; axis < iterators.size(); ++axis) {
    if (iterators[axis].IsSpatial()) sizes.push_back(stage.axes[axis].range.end);
  }
  widths.narrow_offsets = widths.narrow_offsets && HasNarrowCount(sizes);
  for (const tir::Buffer& buffer : stage.survey.buffers) {
    sizes.clear();
    for (const tir::Expr& extent : buffer.shape()) {
      const auto size = stage.translator->Lift(extent);
      widths.is_dense &= size && buffer.IsDense();
      widths.symbols.merge(sizes.emplace_back(size.value_or(1)).Symbols());
    }
    widths.narrow_offsets = widths.narrow_offsets && HasNarrowCount(sizes);
  }
}

}  // namespace

GpuWidths ChooseWidths(const std::vector<const BlockAnalysis*>& stages,
                       const core::Expr& row_length, const core::Cond& ordinary) {
  std::vector<Coordinate> values{{row_length, {}}};
  std::vector<core::Iterator> iterators;
  GpuWidths widths;
  widths.symbols = row_length.Symbols();
  for (const BlockAnalysis* stage : stages) {
    for (const Coordinate& each : Coordinates(*stage, ordinary)) values.push_back(each);
    for (const Coordinate& each : Coordinates(*stage, core::Cond()))
      widths.symbols.merge(each.value.Symbols());
    LimitOffsets(*stage, widths);
    iterators.insert(iterators.end(), stage->axes.begin(), stage->axes.end());
    for (const tir::Sum& sum : tir::Collect<tir::Sum>(stage->body)) {
      const core::Expr count = stage->translator->Lift(sum.count()).value_or(INT32_MAX);
      iterators.push_back({stage->translator->SymbolOf(sum.counter()), {0, count}});
    }
  }
  for (const core::Iterator& iterator : iterators) widths.symbols.erase(iterator.symbol);

  for (const int bits : {28, 24, 20}) {
    const int64_t limit = int64_t{1} << bits;
    // A gradient multiplies by a size only where that is small.
    const auto fits = [&](const Coordinate& each) {
      return IsNarrow(each.value, iterators, limit, nullptr) ||
             IsNarrow(each.value, iterators, limit, &each.facts);
    };
    if (!std::all_of(values.begin(), values.end(), fits)) continue;
    widths.narrow_coordinates = true;
    for (const core::SymbolId id : widths.symbols) {
      widths.provided =
          widths.provided && core::Interval{-limit, limit}.Contains(core::Expr::Symbol(id));
    }
    break;
  }
  return widths;
}

}  // namespace padsched
