#include "kernel/cpu/shift_kernel.h"

#include <algorithm>

#include "analysis/chain.h"
#include "analysis/gathers.h"
#include "kernel/cpu/loop_writer.h"
#include "kernel/cpu/parallel_band.h"
#include "lift/refusal.h"
#include "tir/scratch.h"
#include "transform/instance.h"

namespace padsched {

size_t CheckShiftKernel(const BlockAnalysis& stage, const CpuShape& shape) {
  CheckPlainStage(stage);
  size_t depth = 0;
  for (const tir::Expr& shift : LoadedShifts(stage)) {
    for (const size_t axis : AxesIn(shift, stage)) depth = std::max(depth, axis + 1);
  }
  if (depth > shape.row_loop) throw Refusal("its vectors span several shifts");
  return depth;
}

Kernel BuildShiftKernel(const BlockAnalysis& stage, const CpuShape& shape) {
  const size_t depth = CheckShiftKernel(stage, shape);
  Translator& translator = *stage.translator;
  const LoopWriter write(translator);
  // Threads share out the loops around the shifts if that gives them enough tasks.
  const bool shares_outer_loops =
      depth > 0 && depth >= shape.parallel_loops && (shape.parallel_loops > 0 || shape.chunk != 0);
  CpuShape inner = shape;
  if (shares_outer_loops) inner.parallel_loops = inner.chunk = 0;

  StagePart part;
  std::vector<core::Iterator> outer;
  std::vector<tir::Expr> position;
  core::Cond has_elements;
  for (const core::Iterator& axis : stage.axes) {
    core::Interval range = axis.range;
    has_elements = has_elements && core::Less(0, range.end);
    if (outer.size() < depth) {
      const core::Iterator& loop = outer.emplace_back(write.Counter("plane", range.end));
      part.outer_loops.push_back(tir::IterVar::Spatial(
          translator.VarOf(loop.symbol), tir::Range::Make(write(0), write(range.end))));
      range = {loop.Value(), loop.Value() + 1};
    }
    position.push_back(write(range.begin));
    part.ranges.push_back(tir::Range::Make(write(range.begin), write(range.Extent())));
  }

  tir::HiddenIntegers hidden("shifts");
  std::vector<tir::Stmt> statements;
  std::vector<std::pair<tir::Expr, tir::Var>> named;
  tir::Replacements names;
  for (const tir::Expr& load : LoadedShifts(stage)) {
    const auto is_it = [&load](const auto& known) {
      return tir::StructurallyEqual(known.first, load);
    };
    auto known = std::find_if(named.begin(), named.end(), is_it);
    if (known == named.end()) {
      known = named.insert(named.end(), {load, tir::Var::Make("shift", load.dtype())});
      statements.push_back(
          hidden.Define(known->second, InstanceOf(load, stage, position).To<tir::Expr>()));
      part.named_values.push_back(known->second);
    }
    names.emplace(load.id(), known->second);
  }
  BlockAnalysis shifted = stage;
  shifted.body = tir::Replace(stage.body, names);
  Kernel kernel = BuildCpuKernel(shifted, part, inner);
  statements.push_back(kernel.code);
  const tir::LoopKind kind = shares_outer_loops ? tir::LoopKind::kParallel : tir::LoopKind::kSerial;
  tir::Stmt code = write.Loops(outer, hidden.Declare(tir::Seq::Make(statements)), kind);
  if (shares_outer_loops) code = FuseParallelBand(code, translator);
  kernel.code = tir::If::Make(translator.Emit(has_elements), code);
  return kernel;
}

}  // namespace padsched
