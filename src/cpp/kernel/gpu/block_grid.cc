#include "kernel/gpu/block_grid.h"

namespace padsched {

using core::Cond;
using core::Expr;

Exprs ExtentsOf(const BlockAnalysis& stage) {
  Exprs sizes;
  for (const core::Iterator& axis : stage.axes) sizes.push_back(axis.range.Extent());
  return sizes;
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
