#include "kernel/gpu/transpose_tiles.h"

#include "analysis/chain.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

constexpr int64_t kTransposedElements = 1024;

// The axis of the output along which some load walks the last axis of its input.
size_t AxisOfLoads(const BlockAnalysis& stage, size_t row) {
  for (const core::Access& load : stage.survey.nest.accesses) {
    const auto is_used = [](const auto& index) { return !index || !index->AsConstant(); };
    const auto last = std::find_if(load.indices.rbegin(), load.indices.rend(), is_used);
    if (load.is_store || last == load.indices.rend()) continue;
    const Expr index = last->value_or(0);
    const auto walks_row = [&](const auto& own) {
      return own && own->DependsOn(stage.axes[row].symbol);
    };
    if (walks_row(*last) || std::none_of(last, load.indices.rend(), walks_row)) continue;
    for (size_t axis = row; axis-- > 0;) {
      if (index.DependsOn(stage.axes[axis].symbol)) return axis;
    }
  }
  throw Refusal("it reads its input in the order of its output");
}

}  // namespace

TransposePlan CheckTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape) {
  CheckPlainStage(stage);
  if (stage.site.block().init()) throw Refusal("it is a reduction");
  const Exprs sizes = SizesOf(stage);
  size_t row = sizes.size() - 1;
  while (row > 0 && sizes[row] == 1) --row;
  const size_t column = AxisOfLoads(stage, row);
  // Beside a short axis, such as an image's channels, the other is longer.
  Extents extents(sizes.size(), 1);
  const auto fitted = [&sizes](size_t axis, int64_t wanted) {
    return std::min(sizes[axis].AsConstant().value_or(wanted), wanted);
  };
  const auto beside = [](int64_t other) { return kTransposedElements / other / kWarp * kWarp; };
  extents[row] = fitted(row, beside(fitted(column, kWarp)));
  extents[column] = fitted(column, beside(fitted(row, kWarp)));
  if (BytesOf(extents, OutputOf(stage).element_type()) > shape.limits.shared_bytes)
    throw Refusal("its tile does not fit in shared memory");
  std::vector<size_t> order = InOrder(sizes.size());
  std::swap(order[row], order[column]);
  return {extents, order};
}

Kernel BuildTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape) {
  const TransposePlan plan = CheckTransposeTiles(stage, shape);
  const Extents& extents = plan.extents;
  const Exprs sizes = SizesOf(stage);
  const auto store = stage.body.To<tir::Store>();
  const tir::DataType element = store.buffer().element_type();
  const auto build = [&](Launch& launch) {
    Registers registers = launch.NewRegisters();
    const BlockBox box = PlaceBoxes(sizes, extents, shape.threads, launch, registers);
    const Extents strides = StridesOf(extents);
    const Tile tile{launch.arrays().SharedArray("tile", element, strides[0]), stage.axes,
                    box.origin, extents, strides};
    const auto empty = [&](const tir::Expr& slot) {
      return tir::Store::Make(store.buffer(), store.indices(),
                              tir::Load::Make(tile.memory, {slot}));
    };
    const tir::Stmt fill = FillTile(tile, plan.order, store.value(), &stage, launch, registers);
    const tir::Stmt stores =
        ForEachInTile(tile, InOrder(sizes.size()), Cond(), empty, launch, registers);
    return registers.Then(tir::Seq::Make(
        {launch.If(box.exists, fill), tir::Barrier(), launch.If(box.exists, stores)}));
  };
  return {LaunchVersions({{&stage}, 1, Cond(), HasOrdinarySizes(stage)}, shape.limits, build),
          {ReportOfBlocks(stage)}};
}

}  // namespace padsched
