#include "kernel/gpu/box_kernel.h"

#include "kernel/gpu/totals.h"
#include "lift/refusal.h"
#include "tir/scratch.h"
#include "workarounds/allocations.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

class BoxBuilder {
 public:
  BoxBuilder(const BoxProgram& program, const BoxPlan& plan, int vector_bytes, Launch& launch)
      : program_(&program),
        plan_(&plan),
        launch_(&launch),
        sizes_(ExtentsOf(program.sweeps.back().stage)),
        writer_(program, plan, vector_bytes, launch) {}

  tir::Stmt Build(const Expr& parts) {
    Exprs kept = sizes_;
    Exprs reduced = sizes_;
    for (size_t axis = 0; axis < sizes_.size(); ++axis)
      (program_->is_reduced[axis] ? kept : reduced)[axis] = 1;
    kept.push_back(parts);
    Extents extents = plan_->box;
    extents.push_back(1);
    Registers registers = launch_->NewRegisters();
    const BlockBox block = PlaceBoxes(kept, extents, plan_->threads, *launch_, registers);
    if (program_->endings.empty()) return registers.Then(Sweeps(block, {}, registers.Branch()));

    Totals totals(*program_, *plan_, *launch_);
    const Expr boxes = launch_->FromHost(Product(CountBoxes(reduced, plan_->box, *launch_)));
    const auto step = [&](const Expr& counter, Registers& inside) {
      const Expr number =
          inside.Keep(counter * parts + block.origin.back(), launch_->version().offset);
      BlockBox box{CornerOfBox(number, reduced, plan_->box, *launch_, inside), block.exists};
      if (core::FloorMod(boxes, parts) != 0) box.exists = box.exists && core::Less(number, boxes);
      for (size_t axis = 0; axis < sizes_.size(); ++axis)
        box.origin[axis] = box.origin[axis] + block.origin[axis];
      const tir::Stmt sweeps = Sweeps(box, totals.arrays(), inside.Branch());
      // The next box overwrites the tiles.
      return program_->sweeps.size() > 1 ? tir::Seq::Make({sweeps, tir::Barrier()}) : sweeps;
    };
    const Expr steps = launch_->FromHost(core::FloorDiv(boxes + parts - 1, core::Max(parts, 1)));
    const tir::Stmt terms = launch_->Repeat("box", steps, registers, step);
    const auto end = [&](const Exprs& position, const Arrays& combined, const Registers& inside) {
      return End(block, position, combined, inside);
    };
    return registers.Then(tir::Seq::Make({totals.Start(), terms, totals.Combine(end, registers)}));
  }

 private:
  tir::Stmt Sweeps(const BlockBox& box, const Arrays& totals, const Registers& registers) {
    std::vector<tir::Stmt> code;
    for (size_t i = 0; i < program_->sweeps.size(); ++i) {
      if (i > 0 && program_->sweeps[i].level != program_->sweeps[i - 1].level)
        code.push_back(tir::Barrier());
      code.push_back(launch_->If(box.exists, writer_.Run(i, box.origin, totals, registers)));
    }
    return tir::Seq::Make(code);
  }

  tir::Stmt End(const BlockBox& block, const Exprs& in_box, const Arrays& totals,
                const Registers& registers) {
    std::vector<tir::Stmt> code;
    for (const Ending& ending : program_->endings) {
      Exprs position;
      Cond exists = block.exists && ending.when;
      for (const auto& axis : ending.axes) {
        const bool is_unit = ending.sweep.stage.axes[position.size()].range.end == 1;
        const Expr part = is_unit ? 0 : block.origin.back();
        position.push_back(axis ? block.origin[*axis] + in_box[*axis] : part);
        if (axis && core::FloorMod(sizes_[*axis], plan_->box[*axis]) != 0)
          exists = exists && core::Less(position.back(), sizes_[*axis]);
      }
      code.push_back(launch_->If(exists, writer_.End(ending.sweep, position, totals, registers)));
    }
    return tir::Seq::Make(code);
  }

  const BoxProgram* program_;
  const BoxPlan* plan_;
  Launch* launch_;
  Exprs sizes_;
  SweepWriter writer_;
};

tir::Stmt LaunchBoxes(const BoxProgram& program, const BoxPlan& plan, const GpuShape& shape,
                      const Expr& parts) {
  GpuSizes sizes;
  for (const Sweep& sweep : program.sweeps) {
    sizes.stages.push_back(&sweep.stage);
    sizes.preferred = sizes.preferred && HasOrdinarySizes(sweep.stage) && HasElements(sweep.stage);
  }
  // The first ending has the output, which is written even if there is no term.
  for (auto ending = program.endings.rbegin(); ending != program.endings.rend(); ++ending)
    sizes.stages.push_back(&ending->sweep.stage);
  return LaunchVersions(sizes, shape.limits, [&](Launch& launch) {
    GpuShape plain = shape;
    plain.lanes = plain.rows = 1;
    const BoxPlan own = launch.version().IsGeneral() ? PlanBox(program, plain) : plan;
    return BoxBuilder(program, own, shape.vector_bytes, launch).Build(parts);
  });
}

// The program that reduces the totals of the parts, and the buffers that it finds them in. `first`
// gets the ending that writes those.
std::pair<BoxProgram, std::vector<tir::Buffer>> SplitInParts(BoxProgram& first, const Expr& parts) {
  const Sweep& last = first.sweeps.back();
  // Rows run along the parts, unless the terms' rows stay.
  const Exprs box = ExtentsOf(last.stage);
  size_t row = box.size() - 1;
  while (row > 0 && box[row] == 1) --row;
  std::vector<std::optional<size_t>> axes;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (!first.is_reduced[axis]) axes.emplace_back(axis);
  }
  axes.emplace(first.is_reduced[row] ? axes.end() : axes.begin());
  BoxProgram second{{}, {}, first.endings};
  Exprs sizes;
  std::vector<tir::Expr> shape;
  for (const auto& axis : axes) {
    second.is_reduced.push_back(!axis);
    shape.push_back(
        last.stage.translator->Emit(sizes.emplace_back(axis ? box[*axis] : parts), kWideIndex));
  }
  for (auto& axis : second.endings[0].axes)
    axis = std::find(axes.begin(), axes.end(), axis) - axes.begin();
  std::vector<Member> reductions;
  std::vector<Member> written;
  std::vector<tir::Buffer> buffers;
  for (const Member& member : last.members) {
    if (!member.total) continue;
    reductions.push_back(member);
    buffers.push_back(
        tir::Buffer::Global("parts", member.output.element_type(), 1).Reshaped("parts", shape));
    written.push_back({buffers.back(), true});
  }
  const auto copies = [&](bool writes_parts) {
    return MakeStage(last.stage, sizes, [&](const std::vector<tir::Expr>& at) {
      std::vector<tir::Stmt> stores;
      for (size_t i = 0; i < buffers.size(); ++i) {
        tir::Load from = tir::Load::Make(buffers[i], at);
        tir::Load to = tir::Load::Make(reductions[i].output, {tir::IntConstant(kNarrowIndex, 0)});
        if (writes_parts) std::swap(from, to);
        stores.push_back(tir::Store::Make(to.buffer(), to.indices(), from));
      }
      return tir::Seq::Make(stores);
    });
  };
  second.sweeps.push_back({copies(false), reductions, SpansOfBox(sizes)});
  first.endings[0].when = core::GreaterEqual(1, parts);
  first.endings.push_back({{copies(true), written, SpansOfBox(sizes)}, axes, core::Less(1, parts)});
  return {second, buffers};
}

}  // namespace

BoxPlan CheckBoxKernel(const std::vector<BlockAnalysis>& stages, const GpuShape& shape) {
  BoxPlan plan = PlanBox(PlanSweeps(stages), shape);
  if (!plan.beats_a_kernel_each)
    throw Refusal("its blocks would repeat too much of each other's work");
  return plan;
}

Kernel BuildBoxKernel(const std::vector<BlockAnalysis>& stages, const GpuShape& shape) {
  BoxProgram program = PlanSweeps(stages);
  const BoxPlan plan = PlanBox(program, shape);
  std::vector<NestReport> nests;
  for (const BlockAnalysis& stage : stages) nests.push_back(ReportOfBlocks(stage));
  const Exprs sizes = ExtentsOf(program.sweeps.back().stage);
  Expr kept = 1;
  Expr reduced = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Expr& boxes = program.is_reduced[axis] ? reduced : kept;
    boxes = boxes * CeilDiv(core::Max(sizes[axis], 0), plan.box[axis]);
  }
  Expr parts = PartsOfTotal(kept, reduced);
  if (parts == 1) return {LaunchBoxes(program, plan, shape, parts), nests};

  Translator& translator = *stages[0].translator;
  tir::HiddenIntegers hidden("parts");
  tir::Stmt definition = tir::NoOp();
  if (!parts.AsConstant()) {
    const tir::Var count = tir::Var::Make("parts", kWideIndex);
    definition = hidden.Define(count, translator.Emit(parts, kWideIndex));
    parts = Expr::Symbol(translator.SymbolOf(count));
  }
  const auto [second, buffers] = SplitInParts(program, parts);
  const tir::Stmt terms = LaunchBoxes(program, plan, shape, parts);
  const tir::Stmt rest = tir::If::Make(translator.Emit(core::Less(1, parts)),
                                       LaunchBoxes(second, PlanBox(second, shape), shape, 1));
  // TVM allocates before the parts are counted, so there is room for the most that there can be.
  int64_t room = (kept * parts).AsConstant().value_or(kEnoughBlocks);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    room *= program.is_reduced[axis] ? 1 : plan.box[axis];
  std::vector<tir::Buffer> memory;
  std::vector<tir::Stmt> code{definition};
  for (const tir::Buffer& buffer : buffers) {
    memory.push_back(tir::Buffer::Global("parts_memory", buffer.element_type(), room));
    code.push_back(tir::DeclareView(buffer, memory.back()));
  }
  code.insert(code.end(), {terms, rest});
  return {WithOwnBuffers(memory, hidden.Declare(tir::Seq::Make(code))), nests};
}

}  // namespace padsched
