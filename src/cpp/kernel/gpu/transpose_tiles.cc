#include "kernel/gpu/transpose_tiles.h"

#include "analysis/chain.h"
#include "core/simplify.h"
#include "kernel/gpu/gpu_kernel.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

constexpr int64_t kTransposedElements = 1024;
// Along a symbolic axis that turns out shorter, most threads of a tile would idle.
constexpr int64_t kLeastTiledSize = 8;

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

class TransposeBuilder {
 public:
  TransposeBuilder(const BlockAnalysis& stage, const TransposePlan& plan, int64_t threads,
                   Launch& launch)
      : stage_(&stage),
        plan_(&plan),
        launch_(&launch),
        registers_(launch.NewRegisters()),
        box_(PlaceBoxes(ExtentsOf(stage), plan.box, threads, launch, registers_)),
        slot_(tir::Var::Make("slot", kNarrowIndex)) {}

  tir::Stmt Build() {
    const auto store = stage_->body.To<tir::Store>();
    const tir::Buffer tile =
        launch_->arrays().SharedArray("tile", store.buffer().element_type(), plan_->TileSize());
    const tir::Stmt fill =
        Pass(tir::Store::Make(tile, {slot_}, store.value()), plan_->read_axis, plan_->written_axis);
    const tir::Stmt empty =
        Pass(tir::Store::Make(store.buffer(), store.indices(), tir::Load::Make(tile, {slot_})),
             plan_->written_axis, plan_->read_axis);
    return registers_.Then(tir::Seq::Make(
        {launch_->If(box_.exists, fill), tir::Barrier(), launch_->If(box_.exists, empty)}));
  }

 private:
  // A box that lies within the output, and for the fill within the interior, tests no element.
  tir::Stmt Pass(const tir::Store& store, size_t fast, size_t slow) {
    const core::Facts& facts = launch_->version().facts;
    Cond in_box;
    Cond holds;
    Cond is_inside;
    for (size_t axis = 0; axis < box_.origin.size(); ++axis) {
      const core::Iterator& iterator = stage_->axes[axis];
      const auto cut = fast == plan_->read_axis ? stage_->cuts[axis] : std::nullopt;
      const Expr& first = box_.origin[axis];
      in_box = in_box && iterator.range.Contains(first);
      for (const core::Interval& range : {iterator.range, cut ? cut->interior : iterator.range}) {
        holds = holds && range.Contains(iterator.Value());
        is_inside =
            is_inside && range.Contains(first) && range.Contains(first + plan_->box[axis] - 1);
      }
    }
    is_inside = core::Simplify(is_inside, facts.With(in_box));
    if (is_inside.IsTrue()) return Move(store, fast, slow, holds, false);
    tir::Stmt edge = Move(store, fast, slow, stage_->InDomain(), true);
    if (launch_->version().IsGeneral() || facts.With(in_box && is_inside).IsContradictory())
      return edge;
    return launch_->If(is_inside, Move(store, fast, slow, holds, false), edge);
  }

  // Adjacent threads take adjacent elements along `fast`. Each loads all of its own before it
  // stores one, and one that lies beyond the box or the output reads the last in its place.
  tir::Stmt Move(const tir::Store& store, size_t fast, size_t slow, const Cond& holds,
                 bool may_stick_out) {
    const int64_t across = std::min(plan_->box[fast], launch_->threads());
    const int64_t down = std::min(plan_->box[slow], launch_->threads() / across);
    Registers registers = registers_.Branch();
    const Exprs digits =
        Digits(launch_->thread(), {down, across}, {kNarrowIndex, kNarrowIndex, {}}, registers);
    ThreadWork work = launch_->PlainWork(holds);
    const core::SymbolId slot = launch_->translator().SymbolOf(slot_);
    work.elements.emplace_back().at = At(stage_->axes, box_.origin);
    const auto spread = [&](size_t axis, const Expr& digit, int64_t step) {
      const core::Iterator& iterator = stage_->axes[axis];
      const int64_t extent = plan_->box[axis];
      const Expr& origin = box_.origin[axis];
      const bool is_ragged = may_stick_out && core::FloorMod(iterator.range.end, extent) != 0;
      const Expr count = is_ragged ? registers.Keep(core::Min(iterator.range.end - origin, extent),
                                                    work.types.coordinate)
                                   : extent;
      std::vector<Element> refined;
      for (const Element& outer : work.elements) {
        for (int64_t first = 0; first < extent; first += step) {
          Element& element = refined.emplace_back(outer);
          Expr place = digit + first;
          if (is_ragged || first + step > extent) {
            element.is_stored = element.is_stored && core::Less(place, count);
            place = registers.Keep(core::Min(place, count - 1), kNarrowIndex);
          }
          element.at[iterator.symbol] = origin + place;
          element.at[slot] =
              element.at[slot] + place * (axis == plan_->read_axis ? plan_->RowStride() : 1);
        }
      }
      work.elements = std::move(refined);
    };
    spread(slow, digits[0], down);
    spread(fast, digits[1], across);
    const Cond has_work =
        across * down == launch_->threads() ? Cond() : core::Less(launch_->thread(), across * down);
    return launch_->If(has_work, launch_->Emit({store}, work, registers));
  }

  const BlockAnalysis* stage_;
  const TransposePlan* plan_;
  Launch* launch_;
  Registers registers_;
  BlockBox box_;
  tir::Var slot_;
};

}  // namespace

TransposePlan CheckTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape) {
  CheckPlainStage(stage);
  if (stage.site.block().init()) throw Refusal("it is a reduction");
  const Exprs sizes = ExtentsOf(stage);
  if (Product(sizes) == 0) throw Refusal("it has no elements");
  const tir::DataType element = OutputOf(stage).element_type();
  if (element.lanes() != 1 || element.bits() % 8 != 0)
    throw Refusal("its elements are not whole bytes");
  size_t row = sizes.size() - 1;
  while (row > 0 && sizes[row] == 1) --row;
  const size_t column = AxisOfLoads(stage, row);
  // Beside a short axis, such as an image's channels, the other is longer.
  const auto fitted = [&sizes](size_t axis, int64_t wanted) {
    return std::min(sizes[axis].AsConstant().value_or(wanted), wanted);
  };
  const auto beside = [](int64_t other) {
    int64_t length = kWarp;
    while (length * 2 * other <= kTransposedElements) length *= 2;
    return length;
  };
  TransposePlan plan{Extents(sizes.size(), 1), column, row};
  plan.box[row] = fitted(row, beside(fitted(column, kWarp)));
  plan.box[column] = fitted(column, beside(fitted(row, kWarp)));
  if (plan.TileSize() * element.bits() / 8 > shape.limits.shared_bytes)
    throw Refusal("its tile does not fit in shared memory");
  return plan;
}

Kernel BuildTransposeTiles(const BlockAnalysis& stage, const GpuShape& shape) {
  const TransposePlan plan = CheckTransposeTiles(stage, shape);
  const auto build = [&](Launch& launch) {
    return TransposeBuilder(stage, plan, shape.threads, launch).Build();
  };
  Cond fills_tiles;
  for (const size_t axis : {plan.read_axis, plan.written_axis}) {
    const Expr size = stage.axes[axis].range.Extent();
    if (!size.AsConstant()) fills_tiles = fills_tiles && core::GreaterEqual(size, kLeastTiledSize);
  }
  std::function<tir::Stmt()> untiled;
  if (!fills_tiles.IsTrue()) untiled = [&] { return BuildGpuKernel(stage, {}, shape).code; };
  const GpuSizes sizes{{&stage}, 1, Cond(), HasOrdinarySizes(stage) && fills_tiles};
  return {LaunchVersions(sizes, shape.limits, build, untiled), {ReportOfBlocks(stage)}};
}

}  // namespace padsched
