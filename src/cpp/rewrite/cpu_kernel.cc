#include "rewrite/cpu_kernel.h"

#include <algorithm>

#include "core/branchless.h"
#include "core/ordinary_sizes.h"
#include "rewrite/directives.h"
#include "rewrite/exact_floats.h"
#include "rewrite/parallel_band.h"
#include "rewrite/resolver.h"

namespace padsched::rewrite {
namespace {

tir::Stmt Nest(const std::vector<tir::For>& loops, tir::Stmt body) {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) body = loop->WithBody(body);
  return body;
}

// Loops are cut after this, so it only has to serve the axes that stay whole.
tir::Stmt WithBranchlessIndices(const tir::Stmt& body, const core::Facts& facts,
                                Translator& translator) {
  std::map<core::Expr, core::Expr, core::StructuralOrder> known;
  const std::function<tir::Node(const tir::Node&)> rewrite =
      [&](const tir::Node& node) -> tir::Node {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return tir::Rebuild(node, rewrite);
    const Translator::Meaning& meaning = translator.Understand(*expr);
    if (!meaning.value) return tir::Rebuild(node, rewrite);
    if (!meaning.is_piecewise) return node;
    auto found = known.find(*meaning.value);
    if (found == known.end())
      found = known.emplace(*meaning.value, core::Branchless(*meaning.value, facts)).first;
    return translator.Emit(found->second, expr->dtype(), meaning.is_wide);
  };
  return rewrite(body).To<tir::Stmt>();
}

// Overlapping vectors compute some elements twice, which is wrong if the output is also an input.
bool MayRunInPlace(const BlockAnalysis& analysis) {
  const auto& accesses = analysis.survey.nest.accesses;
  const auto in_step = [&accesses](const core::Access& a) {
    return !a.is_store && a.indices == accesses[0].indices;
  };
  return !analysis.site.function.IsAliasFree() &&
         std::any_of(accesses.begin(), accesses.end(), in_step);
}

}  // namespace

tir::Function BuildCpuKernel(const BlockAnalysis& analysis, const KernelShape& shape,
                             const core::Machine& machine, std::vector<NestReport>& reports) {
  Translator& translator = *analysis.translator;
  const tir::Function& function = analysis.site.function;
  const tir::Block block = analysis.site.block();
  // The loops take over the iterators' variables, so the body needs no rewriting.
  std::vector<tir::For> loops = analysis.site.Loops();
  const tir::For outermost = loops.at(0);
  // A loop with a policy is not unrolled into the row around it.
  size_t row_loop = shape.row_loop;
  for (size_t i = row_loop; i < loops.size(); ++i) {
    if (analysis.cuts[i] &&
        PolicyOf(loops[i], analysis.site.realize()).value_or(core::Policy::kAuto) !=
            core::Policy::kAuto)
      row_loop = i;
  }
  std::vector<tir::For> plain;
  tir::Replacements unit_axes;
  for (size_t i = 0; i < loops.size(); ++i) {
    const auto policy = PolicyOf(loops[i], analysis.site.realize());
    const tir::Var& var = translator.VarOf(analysis.axes[i].symbol);
    plain.push_back(tir::For::Make(var, tir::IntConstant(var.dtype(), 0),
                                   tir::Cast(var.dtype(), loops[i].extent()),
                                   tir::LoopKind::kSerial, tir::NoOp()));
    if (loops[i].extent().AsInt() == 1)
      unit_axes.emplace(var.id(), tir::IntConstant(var.dtype(), 0));
    tir::Annotations annotations = tir::Annotations::Empty();
    if (policy) annotations = annotations.With(kPolicyKey, static_cast<int64_t>(*policy));
    if (i == row_loop && shape.row.lanes > 1 && !MayRunInPlace(analysis))
      annotations = annotations.With(kVectorRowKey, 1);
    loops[i] = plain.back().WithAnnotations(annotations);
  }

  const core::Cond ordinary = core::OrdinarySizes(analysis.survey.nest, analysis.axes,
                                                  analysis.cuts, analysis.steady, analysis.facts);
  const Scope scope = Scope::AtTopOf(function, translator).Assuming(ordinary);
  const tir::Stmt body = WithBranchlessIndices(tir::Replace(analysis.body, unit_axes),
                                               scope.facts.With(analysis.InDomain()), translator);
  tir::Stmt code =
      Nest(MarkParallelBand(loops, shape.parallel_loops, shape.chunk, translator), body);
  NestReport report{block.name(), {}, 1};
  code = PartitionNest(code.To<tir::For>(), scope, machine, translator, report);
  if (!report.loops.empty()) reports.push_back(report);
  FlatViews views(translator);
  code = VectorizeRows(code, scope, shape.row, views, translator);
  code = FuseParallelBand(tir::WithZeroBasedLoops(WithoutPolicies(code)), translator);
  code = KeepFloatsExact(tir::If::Make(translator.Emit(ordinary), views.Declare(code),
                                       tir::Duplicate(Nest(plain, analysis.body))));

  tir::AccessRegions regions;
  const tir::Buffer output = analysis.body.To<tir::Store>().buffer();
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(analysis.body)) {
    (buffer.SameAs(output) ? regions.writes : regions.reads)
        .push_back(tir::BufferRegion::Whole(buffer));
  }
  const tir::Block kernel =
      tir::Block::Make(block.name(), {}, regions, code, block.annotations().Without(kPolicyKey));
  return function.WithBody(
      tir::Replace(function.body(),
                   {{outermost.id(), tir::Realize::Make({}, tir::BoolConstant(true), kernel)}}));
}

}  // namespace padsched::rewrite
