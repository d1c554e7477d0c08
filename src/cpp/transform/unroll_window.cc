#include "transform/unroll_window.h"

#include <algorithm>

#include "analysis/independence.h"
#include "lift/directives.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

// The one place where the update reads the value so far.
std::optional<tir::Load> Accumulator(const tir::Store& update) {
  const auto combine = update.value().As<tir::Binary>();
  if (!combine) return std::nullopt;
  const tir::Load expected = tir::Load::Make(update.buffer(), update.indices());
  for (const auto& [side, other] :
       {std::pair(combine->a(), combine->b()), std::pair(combine->b(), combine->a())}) {
    if (tir::StructurallyEqual(side, expected) && !tir::Mentions(other, update.buffer()))
      return side.To<tir::Load>();
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> WindowSize(const BlockAnalysis& analysis) {
  const tir::Block block = analysis.site.block();
  const auto init = block.init().value_or(tir::NoOp()).As<tir::Store>();
  const auto update = analysis.body.As<tir::Store>();
  if (!init || !update || !IsUnscheduled(analysis) || !Accumulator(*update) ||
      !update->buffer().element_type().RoundsEachOperation() ||
      !tir::DefinitionsUnder(*update).empty() || !tir::Collect<tir::Load>(init->value()).empty() ||
      !tir::StructurallyEqual(tir::Load::Make(init->buffer(), init->indices()),
                              tir::Load::Make(update->buffer(), update->indices()))) {
    return std::nullopt;
  }
  if (!HasIndependentUpdates(analysis)) return std::nullopt;
  int64_t size = 1;
  const std::vector<tir::IterVar> iterators = block.iterators();
  const std::vector<tir::For> loops = analysis.site.Loops();
  for (size_t i = 0; i < iterators.size(); ++i) {
    if (iterators[i].IsSpatial()) continue;
    const int64_t extent = analysis.axes[i].range.begin.AsConstant()
                               ? analysis.axes[i].range.Extent().AsConstant().value_or(0)
                               : 0;
    // A window that its user wants cut has to stay a loop.
    if (!iterators[i].IsReduction() || extent < 1 || extent > kMaxWindow / size ||
        tir::Mentions(*init, iterators[i].var()) || PolicyOf(loops[i]) == core::Policy::kAlways) {
      return std::nullopt;
    }
    size *= extent;
  }
  return size;
}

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
      spatial_loops.push_back(policy ? loops[i].WithAnnotations(loops[i].annotations().With(
                                           kPolicyKey, static_cast<int64_t>(*policy)))
                                     : loops[i]);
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
  tir::Stmt nest =
      tir::Realize::Make(bindings, tir::BoolConstant(true), unrolled.WithRegions(regions));
  for (auto loop = spatial_loops.rbegin(); loop != spatial_loops.rend(); ++loop)
    nest = loop->WithBody(nest);
  const tir::Function& function = analysis.site.function;
  return function.WithBody(tir::Replace(function.body(), {{loops[0].id(), nest}}));
}

}  // namespace padsched
