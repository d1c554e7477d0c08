#include "kernel/cpu/cpu_kernel.h"

#include <algorithm>

#include "core/ordinary_sizes.h"
#include "kernel/cpu/interleave.h"
#include "kernel/cpu/parallel_band.h"
#include "lift/directives.h"
#include "lift/resolver.h"
#include "partition/partition.h"
#include "transform/branchless.h"
#include "workarounds/branches.h"

namespace padsched {
namespace {

// A loop with a policy is not unrolled into the row around it.
size_t RowLoop(const BlockAnalysis& analysis, size_t wanted) {
  size_t row_loop = wanted;
  for (size_t i = wanted; i < analysis.axes.size(); ++i) {
    if (analysis.cuts[i] &&
        PolicyOfAxis(analysis, i).value_or(core::Policy::kAuto) != core::Policy::kAuto)
      row_loop = i;
  }
  return row_loop;
}

// The loops take over the iterators' variables, so the body needs no rewriting.
std::vector<tir::For> PlainLoops(const BlockAnalysis& analysis) {
  std::vector<tir::For> loops = analysis.site.Loops();
  for (size_t i = 0; i < loops.size(); ++i) {
    const tir::Var& var = analysis.translator->VarOf(analysis.axes[i].symbol);
    loops[i] = tir::For::Make(var, tir::IntConstant(var.dtype(), 0),
                              tir::Cast(var.dtype(), loops[i].extent()), tir::LoopKind::kSerial,
                              tir::NoOp());
  }
  return loops;
}

std::vector<tir::For> DirectedLoops(const BlockAnalysis& analysis) {
  std::vector<tir::For> loops = PlainLoops(analysis);
  for (size_t i = 0; i < loops.size(); ++i) {
    if (const auto policy = PolicyOfAxis(analysis, i)) loops[i] = WithPolicy(loops[i], *policy);
  }
  return loops;
}

}  // namespace

Kernel BuildCpuKernel(const BlockAnalysis& stage, const KernelRegion& region,
                      const CpuShape& shape) {
  const BlockAnalysis analysis = Restrict(stage, region);
  if (shape.row_loop >= analysis.axes.size() || shape.parallel_loops > shape.row_loop)
    throw Refusal("its shape needs parallel_loops <= row_loop < the number of spatial axes");
  if (std::min(
          {shape.row.lanes, shape.row.rows_per_step, shape.row.wide_pixels, shape.interleaved}) < 1)
    throw Refusal("its shape needs positive lanes, rows_per_step, wide_pixels and interleaved");
  Translator& translator = *analysis.translator;
  const size_t row_loop = RowLoop(analysis, shape.row_loop);
  const bool has_vectors = shape.row.lanes > 1;
  const std::vector<tir::For> loops = DirectedLoops(analysis);
  const core::Cond ordinary = core::OrdinarySizes(analysis.survey.nest, analysis.axes,
                                                  analysis.cuts, analysis.steady, analysis.facts);
  Scope scope = Scope::AtTopOf(analysis.site.function, translator).Assuming(ordinary);
  for (const core::Iterator& outer : analysis.around.iterators) scope = scope.Inside(outer);
  // Loops are cut after this, so it only has to serve the axes that stay whole.
  const tir::Stmt body =
      MakeBranchless(WithoutUnitAxes(analysis), scope.facts.With(analysis.InDomain()), translator);
  const std::vector<tir::For> band =
      MarkParallelBand(loops, shape.parallel_loops, shape.chunk, translator);
  LoopRoles roles;
  if (shape.chunk != 0) roles.chunks = band[shape.parallel_loops].var();
  if (has_vectors) roles.vector_row = loops[row_loop].var();
  NestReport report{analysis.site.block().name(), {}, 1};
  const tir::Stmt cut = PartitionNest(tir::WrapInLoops(band, body).To<tir::For>(), scope,
                                      {shape.row.lanes}, translator, report, roles);

  int64_t channels = 1;
  for (size_t i = row_loop + 1; i < loops.size(); ++i)
    channels *= loops[i].extent().AsInt().value_or(1);
  std::vector<core::Cond> classes{core::Cond()};
  if (has_vectors)
    classes = LengthClasses(analysis.axes[row_loop], analysis.cuts[row_loop], channels, shape.row);
  FlatViews views(translator);
  const std::function<tir::Stmt(size_t, const Scope&)> versions = [&](size_t i, const Scope& rest) {
    const core::Cond test = core::Simplify(classes[i], rest.facts);
    if (test.IsFalse()) return versions(i + 1, rest);
    tir::Stmt rows = has_vectors ? VectorizeRows(cut, loops.size() - row_loop, rest.Assuming(test),
                                                 shape.row, views, translator)
                                 : cut;
    rows = InterleaveVectors(rows, shape.interleaved, translator);
    tir::Stmt version = tir::Duplicate(FuseParallelBand(
        SeparateBranches(tir::WithZeroBasedLoops(WithoutPolicies(rows))), translator));
    if (test.IsTrue()) return version;
    return tir::If::Make(translator.Emit(test), version, versions(i + 1, rest.Assuming(!test)));
  };
  const tir::Stmt fast = views.Declare(versions(0, scope));
  const tir::Stmt plain = tir::Duplicate(tir::WrapInLoops(PlainLoops(analysis), analysis.body));
  return {tir::If::Make(translator.Emit(ordinary), fast, plain), {report}};
}

}  // namespace padsched
