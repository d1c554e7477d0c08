#include "kernel/gpu/tile.h"

#include "analysis/chain.h"
#include "core/checked.h"
#include "core/simplify.h"
#include "lift/refusal.h"

namespace padsched {

using core::Cond;
using core::Expr;

Exprs SizesOf(const BlockAnalysis& stage) {
  Exprs sizes;
  for (size_t axis = 0; axis < OutputOf(stage).shape().size(); ++axis)
    sizes.push_back(stage.axes[axis].range.end);
  if (Product(sizes) == 0) throw Refusal("it has no elements");
  return sizes;
}

std::vector<size_t> InOrder(size_t rank) {
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

int64_t BytesOf(const Extents& extents, tir::DataType element) {
  if (element.lanes() != 1 || element.bits() % 8 != 0)
    throw Refusal("its elements are not whole bytes");
  return StridesOf(extents)[0] * element.bits() / 8;
}

Exprs CountBoxes(const Exprs& sizes, const Extents& extents, const Launch& launch) {
  Exprs counts;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Expr size = launch.version().is_checked ? sizes[axis] : core::Max(sizes[axis], 0);
    counts.push_back(CeilDiv(size, extents[axis]));
  }
  return counts;
}

Exprs CornerOfBox(const Expr& number, const Exprs& sizes, const Extents& extents,
                  const Launch& launch, Registers& registers) {
  Exprs divisors = CountBoxes(sizes, extents, launch);
  // A block that does not exist divides too, as it must reach the barrier.
  for (Expr& count : divisors) count = launch.version().is_checked ? count : core::Max(count, 1);
  Exprs corner = Digits(number, divisors, launch.PlainWork(Cond()).types, registers);
  for (size_t axis = 0; axis < sizes.size(); ++axis) corner[axis] = corner[axis] * extents[axis];
  return corner;
}

BlockBox PlaceBoxes(const Exprs& sizes, const Extents& extents, int64_t threads, Launch& launch,
                    Registers& registers) {
  const Launch::Block block = launch.SetGrid(Product(CountBoxes(sizes, extents, launch)), threads);
  return {CornerOfBox(block.number, sizes, extents, launch, registers), block.exists};
}

Extents StridesOf(const Extents& extents) {
  Extents strides(extents.size() + 1, 1);
  bool has_row = false;
  for (size_t axis = extents.size(); axis-- > 0;) {
    const bool is_row = !has_row && extents[axis] > 1;
    has_row |= is_row;
    strides[axis] = strides[axis + 1] * (is_row ? extents[axis] | 1 : extents[axis]);
  }
  return strides;
}

tir::Stmt ForEachInTile(const Tile& tile, const std::vector<size_t>& order, const Cond& holds,
                        const std::function<tir::Store(const tir::Expr&)>& make_store,
                        Launch& launch, const Registers& registers) {
  const int64_t count = Volume(tile.extents);
  const auto step = [&](const Expr& counter, Registers& inside) {
    const Expr number = inside.Keep(counter * launch.threads() + launch.thread(), kNarrowIndex);
    Exprs counts;
    for (const size_t axis : order) counts.emplace_back(tile.extents[axis]);
    const Exprs digits = Digits(number, counts, {kNarrowIndex, kNarrowIndex, {}}, inside);
    Exprs coordinates = tile.origin;
    Expr slot;
    Cond in_domain;
    for (size_t i = 0; i < order.size(); ++i) {
      const size_t axis = order[i];
      coordinates[axis] =
          inside.Keep(tile.origin[axis] + digits[i], launch.version().plain_coordinate);
      slot = slot + digits[i] * tile.strides[axis + 1];
      in_domain = in_domain && tile.axes[axis].InRange();
    }
    ThreadWork work = launch.PlainWork(holds && in_domain);
    const core::Substitution at = At(tile.axes, coordinates);
    work.elements.emplace_back().at = at;
    const Cond exists =
        (count % launch.threads() == 0 ? Cond() : core::Less(number, count)) &&
        core::Substitute(core::Simplify(in_domain, launch.version().facts.With(holds)), at);
    const tir::Store store = make_store(launch.translator().Emit(slot, kNarrowIndex));
    return launch.If(exists, launch.Emit({store}, work, inside.Branch()));
  };
  return launch.Repeat("step", core::CeilDiv(count, launch.threads()), registers, step);
}

tir::Stmt FillTile(const Tile& tile, const std::vector<size_t>& order, const tir::Expr& value,
                   const BlockAnalysis* source, Launch& launch, const Registers& registers) {
  Cond in_interior;
  Cond is_interior;
  for (size_t axis = 0; axis < tile.axes.size(); ++axis) {
    const core::Iterator& iterator = tile.axes[axis];
    const auto cut = source != nullptr ? source->cuts[axis] : std::nullopt;
    for (const core::Interval& range : {iterator.range, cut ? cut->interior : iterator.range}) {
      in_interior = in_interior && range.Contains(iterator.Value());
      is_interior = is_interior && core::GreaterEqual(tile.origin[axis], range.begin) &&
                    core::GreaterEqual(range.end, tile.origin[axis] + tile.extents[axis]);
    }
  }
  const auto fill = [&](const Cond& holds) {
    const auto store = [&](const tir::Expr& slot) {
      return tir::Store::Make(tile.memory, {slot}, value);
    };
    return ForEachInTile(tile, order, holds, store, launch, registers);
  };
  if (launch.version().facts.With(is_interior).IsContradictory()) return fill(Cond());
  const tir::Stmt interior = fill(in_interior);
  return launch.If(is_interior, interior, fill(Cond()));
}

NestReport ReportOfBlocks(const BlockAnalysis& source) {
  NestReport report{source.site.block().name(), {}, 2};
  for (size_t axis = 0; axis < source.axes.size(); ++axis) {
    if (!source.cuts[axis]) continue;
    report.loops.push_back({source.site.Loops()[axis].var().name(), core::Policy::kAuto, true,
                            "any block of threads within the interior has no boundary logic"});
  }
  return report;
}

}  // namespace padsched
