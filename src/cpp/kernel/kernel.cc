#include "kernel/kernel.h"

#include <algorithm>

#include "analysis/overlap.h"
#include "lift/directives.h"
#include "lift/sum_loops.h"
#include "tir/walk.h"
#include "workarounds/exact_values.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {

tir::Stmt WithoutUnitAxes(const BlockAnalysis& analysis) {
  tir::Replacements zeros;
  for (const core::Iterator& axis : analysis.axes) {
    const tir::Var& var = analysis.translator->VarOf(axis.symbol);
    if (axis.range.end == 1) zeros.emplace(var.id(), tir::IntConstant(var.dtype(), 0));
  }
  return tir::Replace(analysis.body, zeros);
}

tir::Function WithKernel(const BlockAnalysis& analysis, const tir::Stmt& code) {
  tir::AccessRegions regions;
  const tir::Buffer output = analysis.body.To<tir::Store>().buffer();
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(analysis.body)) {
    (buffer.SameAs(output) ? regions.writes : regions.reads)
        .push_back(tir::BufferRegion::Whole(buffer));
  }
  const tir::Function& function = analysis.site.function;
  tir::Stmt body = PinDivisions(KeepValuesExact(ExpandSums(code)));
  // TVM may give the output the memory of an inner buffer that the kernel is the last to read. Its
  // check sees neither the accesses through views nor that vectors overlap.
  const auto is_inner = [&function](const tir::BufferRegion& region) {
    return !IsArgument(region.buffer(), function);
  };
  if (is_inner(regions.writes.at(0)) &&
      std::any_of(regions.reads.begin(), regions.reads.end(), is_inner)) {
    body = tir::ExternScope(body);
  }
  const tir::Block block = analysis.site.block();
  const tir::Block kernel =
      tir::Block::Make(block.name(), {}, regions, body, block.annotations().Without(kPolicyKey));
  const tir::Stmt realize = tir::Realize::Make({}, tir::BoolConstant(true), kernel);
  return function.WithBody(
      tir::Replace(function.body(), {{analysis.site.Loops().at(0).id(), realize}}));
}

}  // namespace padsched
