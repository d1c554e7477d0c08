#include "kernel/cpu/strip_kernel.h"

#include "kernel/cpu/loop_writer.h"
#include "kernel/cpu/parallel_band.h"
#include "lift/refusal.h"
#include "tir/scratch.h"
#include "workarounds/allocations.h"

namespace padsched {
namespace {

class StripBuilder {
 public:
  StripBuilder(const std::vector<BlockAnalysis>& stages, StripPlan plan)
      : stages_(&stages), translator_(stages[0].translator), plan_(std::move(plan)) {
    for (size_t axis = 0; axis < plan_.axis; ++axis) {
      const core::SymbolId plane = translator_->SymbolOf(tir::Var::Make("plane", tir::kInt64));
      tasks_.push_back({plane, stages.back().axes[axis].range});
    }
    tasks_.push_back(plan_.strip);
    for (size_t i = 0; i + 1 < stages.size(); ++i) {
      const tir::Buffer& whole = OutputOf(stages[i]);
      std::vector<tir::Expr> shape{Emit(plan_.BufferRows(i).Extent())};
      for (size_t axis = plan_.axis + 1; axis < whole.shape().size(); ++axis)
        shape.push_back(Emit(stages[i].axes[axis].range.end));
      buffers_.push_back(whole.Reshaped(whole.name() + "_strip", shape));
    }
  }

  Kernel Build(std::vector<CpuShape> shapes) const {
    Kernel whole{tir::NoOp(), {}};
    std::vector<tir::Stmt> parts;
    for (size_t i = 0; i < stages_->size(); ++i) {
      shapes.at(i).parallel_loops = 0;
      shapes[i].chunk = 0;
      shapes[i].row.straight_steps = 0;  // A version for each length of row would be too much code.
      const bool is_ring = plan_.reaches[i].is_ring;
      const tir::Var lap = tir::Var::Make("lap", tir::kInt64);
      const core::Expr moved = is_ring ? core::Expr::Symbol(translator_->SymbolOf(lap)) : 0;
      StagePart part = PartInStrip(i, moved);
      if (is_ring) part.named_values.push_back(lap);
      const Kernel kernel = BuildCpuKernel(ReadingRings(i, moved), part, shapes[i]);
      parts.push_back(is_ring ? OnEachLap(i, lap, kernel.code) : kernel.code);
      whole.nests.insert(whole.nests.end(), kernel.nests.begin(), kernel.nests.end());
    }
    tir::Stmt code = WithOwnBuffers(buffers_, tir::Seq::Make(parts));
    for (auto loop = tasks_.rbegin(); loop != tasks_.rend(); ++loop) {
      code = tir::For::Make(translator_->VarOf(loop->symbol), Emit(0), Emit(loop->range.end),
                            tir::LoopKind::kParallel, code);
    }
    whole.code = FuseParallelBand(code, *translator_);
    return whole;
  }

 private:
  tir::Expr Emit(const core::Expr& value) const {
    return translator_->Emit(value, tir::kInt64, true);
  }

  tir::Range Emit(const core::Interval& range) const {
    return tir::Range::Make(Emit(range.begin), Emit(range.Extent()));
  }

  // `code`, for each time that the rows which the strip needs go round the ring.
  tir::Stmt OnEachLap(size_t i, const tir::Var& lap, const tir::Stmt& code) const {
    const core::Expr period = core::Max((*stages_)[i].axes[plan_.axis].range.end, 1);
    const core::Interval rows = plan_.BufferRows(i);
    const core::Expr last = core::Min(rows.end, plan_.ends[i]) - 1;
    const core::Expr first_lap = core::FloorDiv(rows.begin, period);
    const LoopWriter write(*translator_);
    const core::Iterator laps = write.Counter("laps", core::FloorDiv(last, period) - first_lap + 1);
    tir::HiddenIntegers hidden("lap");
    const tir::Stmt definition = hidden.Define(lap, write((first_lap + laps.Value()) * period));
    return hidden.Declare(write.Loops({laps}, tir::Seq::Make({definition, code})));
  }

  // In a ring's buffer, the rows beyond its ends are in their places, so a read needs no wrap.
  BlockAnalysis ReadingRings(size_t i, const core::Expr& lap) const {
    BlockAnalysis stage = (*stages_)[i];
    const core::Iterator& row = stage.axes[plan_.axis];
    const auto unwrap = [&](const tir::Node& node) -> tir::Node {
      const auto load = node.As<tir::Load>();
      for (const StageRead& read : plan_.reads) {
        if (!load || read.consumer != i || !plan_.reaches[read.producer].is_ring ||
            !load->buffer().SameAs(OutputOf((*stages_)[read.producer])))
          continue;
        std::vector<tir::Expr> indices = load->indices();
        if (translator_->Lift(indices[plan_.axis]) != read.indices[plan_.axis]) continue;
        indices[plan_.axis] =
            Emit(core::Substitute(read.interior[plan_.axis], {{row.symbol, row.Value() + lap}}));
        return load->WithIndices(indices);
      }
      return node;
    };
    stage.body = tir::RewriteUpwards(stage.body, unwrap).To<tir::Stmt>();
    return stage;
  }

  StagePart PartInStrip(size_t i, const core::Expr& lap) const {
    const BlockAnalysis& stage = (*stages_)[i];
    StagePart part;
    for (const core::Iterator& loop : tasks_) {
      part.outer_loops.push_back(
          tir::IterVar::Spatial(translator_->VarOf(loop.symbol), Emit(loop.range)));
    }
    for (size_t axis = 0; axis < OutputOf(stage).shape().size(); ++axis) {
      core::Interval range =
          axis == plan_.axis ? plan_.RowsOf(i, stage, lap) : stage.axes[axis].range;
      if (axis < plan_.axis) range = {tasks_[axis].Value(), tasks_[axis].Value() + 1};
      part.ranges.push_back(Emit(range));
    }
    part.relocate = [this, lap](const tir::Node& node) { return Relocated(node, lap); };
    return part;
  }

  tir::Node Relocated(const tir::Node& node, const core::Expr& lap) const {
    const auto load = node.As<tir::Load>();
    const auto store = node.As<tir::Store>();
    for (size_t i = 0; i < buffers_.size(); ++i) {
      const tir::Buffer& whole = OutputOf((*stages_)[i]);
      if (load && load->buffer().SameAs(whole))
        return tir::Load::Make(buffers_[i], InStrip(load->indices(), i, 0));
      if (store && store->buffer().SameAs(whole))
        return tir::Store::Make(buffers_[i], InStrip(store->indices(), i, lap), store->value());
    }
    return node;
  }

  std::vector<tir::Expr> InStrip(const std::vector<tir::Expr>& indices, size_t stage,
                                 const core::Expr& lap) const {
    std::vector<tir::Expr> own;
    for (size_t axis = plan_.axis; axis < indices.size(); ++axis) {
      const auto index = translator_->Lift(indices[axis]);
      if (!index) throw Refusal("it gathers");
      own.push_back(
          Emit(axis == plan_.axis ? *index + lap - plan_.BufferRows(stage).begin : *index));
    }
    return own;
  }

  const std::vector<BlockAnalysis>* stages_;
  Translator* translator_;
  StripPlan plan_;
  std::vector<core::Iterator> tasks_;
  std::vector<tir::Buffer> buffers_;  // For each stage but the last.
};

}  // namespace

StripPlan CheckStripKernel(const std::vector<BlockAnalysis>& stages, const StripShape& shape) {
  StripPlan plan = PlanStrips(stages, shape.bytes);
  for (const CpuShape& own : shape.stages) {
    if (own.row_loop < plan.axis) throw Refusal("its vectors span several strips");
  }
  return plan;
}

Kernel BuildStripKernel(const std::vector<BlockAnalysis>& stages, const StripShape& shape) {
  return StripBuilder(stages, CheckStripKernel(stages, shape)).Build(shape.stages);
}

}  // namespace padsched
