#include "transform/unroll_window.h"

#include "analysis/window.h"
#include "lift/directives.h"
#include "lift/resolver.h"

namespace padsched {

tir::Function UnrollWindow(const BlockAnalysis& analysis) {
  const tir::Block block = analysis.site.block();
  const auto update = analysis.body.To<tir::Store>();
  const std::vector<tir::For> loops = analysis.site.Loops();
  const std::vector<tir::IterVar> iterators = block.iterators();
  std::vector<tir::IterVar> spatial;
  std::vector<tir::For> spatial_loops;
  std::vector<tir::Expr> bindings;
  std::vector<tir::Replacements> taps(1);
  for (size_t i = 0; i < iterators.size(); ++i) {
    const tir::Var var = iterators[i].var();
    if (iterators[i].IsSpatial()) {
      const auto policy = PolicyOf(loops[i], analysis.site.realize());
      spatial.push_back(iterators[i]);
      spatial_loops.push_back(policy ? WithPolicy(loops[i], *policy) : loops[i]);
      bindings.push_back(loops[i].var());
      continue;
    }
    std::vector<tir::Replacements> refined;
    for (const tir::Replacements& tap : taps) {
      for (int64_t value = analysis.axes[i].range.begin.constant();
           value < analysis.axes[i].range.end.constant(); ++value) {
        refined.push_back(tap);
        refined.back().emplace(var.id(), tir::IntConstant(var.dtype(), value));
      }
    }
    taps = std::move(refined);
  }

  tir::Expr value = block.init().value_or(tir::NoOp()).To<tir::Store>().value();
  const tir::Node accumulator = Accumulator(update).value_or(update.To<tir::Load>());
  for (tir::Replacements& tap : taps) {
    tap.emplace(accumulator.id(), value);
    value = tir::Replace(update.value(), tap);
  }
  const tir::Stmt body = tir::Store::Make(update.buffer(), update.indices(), value);
  const tir::Block unrolled =
      tir::Block::Make(block.name(), spatial, {}, body, block.annotations().Without(kPolicyKey));
  tir::AccessRegions regions{{}, block.regions().writes};
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(value))
    regions.reads.push_back(tir::BufferRegion::Whole(buffer));
  const tir::Stmt nest = tir::WrapInLoops(
      spatial_loops,
      tir::Realize::Make(bindings, tir::BoolConstant(true), unrolled.WithRegions(regions)));
  const tir::Function& function = analysis.site.function;
  return function.WithBody(tir::Replace(function.body(), {{loops[0].id(), nest}}));
}

}  // namespace padsched
