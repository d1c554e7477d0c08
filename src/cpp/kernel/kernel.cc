#include "kernel/kernel.h"

#include <algorithm>
#include <functional>

#include "analysis/independence.h"
#include "analysis/overlap.h"
#include "analysis/window.h"
#include "lift/directives.h"
#include "lift/sum_loops.h"
#include "tir/sum.h"
#include "transform/instance.h"
#include "workarounds/allocations.h"
#include "workarounds/exact_values.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {
namespace {

// TOPI casts some 64-bit sizes to make 32-bit iterators. Nothing that is computed from such a size
// can be lifted again, so the restricted stage has 64-bit iterators.
bool HasNarrowedSize(const BlockAnalysis& stage) {
  return std::any_of(stage.axes.begin(), stage.axes.end(), [&stage](const core::Iterator& axis) {
    const tir::DataType dtype = stage.translator->VarOf(axis.symbol).dtype();
    return dtype.bits() < 64 &&
           stage.translator->Emit(axis.range.end, dtype).kind() == tir::Kind::kCast;
  });
}

// `values` has those of the spatial iterators. Each of the others becomes a sum's counter.
tir::Stmt SumAt(const BlockAnalysis& stage, const tir::Store& init, std::vector<tir::Expr> values) {
  Translator& translator = *stage.translator;
  const auto update = stage.body.To<tir::Store>();
  const auto total = HasIndependentUpdates(stage) ? Accumulator(update) : std::nullopt;
  if (!total || !total->dtype().RoundsEachOperation() || total->dtype().IsBool())
    throw Refusal("it is a reduction, and no plain sum");
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  std::vector<std::pair<tir::Var, tir::Expr>> counters;
  for (size_t i = 0; i < iterators.size(); ++i) {
    if (iterators[i].IsSpatial()) continue;
    const core::Interval& range = stage.axes[i].range;
    const tir::Var counter = tir::Var::Make(iterators[i].var().name(), tir::kInt64);
    counters.emplace_back(counter, translator.Emit(range.Extent(), tir::kInt64));
    values[i] = translator.Emit(range.begin + core::Expr::Symbol(translator.SymbolOf(counter)),
                                tir::kInt64);
  }
  if (counters.empty()) throw Refusal("it has an `init`, and no axis to reduce");
  const auto step = update.value().To<tir::Binary>();
  tir::SumForm form{step.kind(), step.a().SameAs(*total), /*is_window=*/true};
  const auto start = InstanceOf(init, stage, values).To<tir::Store>();
  auto sum = InstanceOf(form.is_total_first ? step.b() : step.a(), stage, values).To<tir::Expr>();
  for (size_t i = counters.size(); i-- > 0;) {
    form.continues = i > 0;
    sum = tir::Sum::Make(counters[i].first, counters[i].second, start.value(), sum, form);
  }
  return tir::Store::Make(start.buffer(), start.indices(), sum);
}

// The values of `var` in the part's range for one axis, if they are proved to lie in its domain.
core::Iterator PartOf(const BlockAnalysis& stage, const core::Iterator& axis, const tir::Var& var,
                      const tir::Range& range, const std::vector<tir::IterVar>& outer_loops) {
  Translator& translator = *stage.translator;
  const auto lift = [&translator](const tir::Var& counter, const tir::Range& values) {
    if (const auto lifted = translator.LiftIterator(counter, values.min(), values.extent()))
      return *lifted;
    throw Refusal("its part is not plain index arithmetic");
  };
  core::Facts facts = stage.facts;
  for (const tir::IterVar& loop : outer_loops) {
    const core::Iterator outer = lift(loop.var(), loop.domain());
    facts = facts.With(outer.range.Contains(outer.Value()));
  }
  core::Iterator part = lift(var, range);
  if (!facts.With(part.range.Contains(part.Value())).Proves(axis.range.Contains(part.Value())))
    throw Refusal("its part may leave the domain of " + Quoted(var.name()));
  return part;
}

tir::Realize Enclosed(const std::vector<tir::IterVar>& iterators, const tir::Block& like,
                      const tir::Stmt& body, const std::vector<tir::Expr>& bindings = {}) {
  return tir::Realize::Make(
      bindings, tir::BoolConstant(true),
      tir::Block::Make(like.name(), iterators, {}, body, like.annotations().Without(kPolicyKey)));
}

tir::Function WithoutAllocations(const tir::Function& function,
                                 const std::vector<tir::Buffer>& dropped) {
  if (dropped.empty()) return function;
  const auto root = function.body().To<tir::Realize>();
  std::vector<tir::Buffer> kept;
  for (const tir::Buffer& buffer : root.block().allocations()) {
    if (!tir::Contains(dropped, buffer)) kept.push_back(buffer);
  }
  return function.WithBody(root.WithBlock(root.block().WithAllocations(kept)));
}

}  // namespace

BlockAnalysis Restrict(const BlockAnalysis& stage, const StagePart& part) {
  const tir::Block block = stage.site.block();
  if (!IsUnscheduled(stage) || !tir::Store::Matches(stage.body))
    throw Refusal("it is not one store in loops of its own");
  const std::vector<tir::IterVar> all = block.iterators();
  const auto rank = static_cast<size_t>(
      std::count_if(all.begin(), all.end(), std::mem_fn(&tir::IterVar::IsSpatial)));
  if (rank == 0) throw Refusal("it has no spatial iterator");
  if (!part.ranges.empty() && part.ranges.size() != rank)
    throw Refusal("its part needs a range for each of " + std::to_string(rank) + " spatial axes");
  if (part.ranges.empty() && !block.init() && !HasNarrowedSize(stage)) return stage;
  Translator& translator = *stage.translator;
  const tir::Expr zero = tir::IntConstant(tir::kInt64, 0);
  std::vector<tir::For> loops;
  std::vector<tir::IterVar> iterators;
  std::vector<tir::Expr> bindings;
  std::vector<tir::Expr> values(stage.axes.size(), zero);
  for (size_t i = 0; i < stage.axes.size(); ++i) {
    if (!block.iterators()[i].IsSpatial()) continue;
    const tir::Var var = tir::Var::Make(translator.VarOf(stage.axes[i].symbol).name(), tir::kInt64);
    const core::Iterator covered =
        part.ranges.empty()
            ? stage.axes[i]
            : PartOf(stage, stage.axes[i], var, part.ranges[loops.size()], part.outer_loops);
    const tir::Expr extent = translator.Emit(covered.range.Extent(), tir::kInt64);
    const tir::Var counter = tir::Var::Make(stage.site.Loops()[i].var().name(), tir::kInt64);
    loops.push_back(tir::For::Make(counter, zero, extent, tir::LoopKind::kSerial, tir::NoOp()));
    if (const auto policy = PolicyOfAxis(stage, i))
      loops.back() = WithPolicy(loops.back(), *policy);
    iterators.push_back(tir::IterVar::Spatial(var, tir::Range::Make(zero, extent)));
    bindings.push_back(counter);
    values[i] = translator.Emit(core::Expr::Symbol(translator.SymbolOf(var)) + covered.range.begin,
                                tir::kInt64);
  }
  const auto init = block.init();
  tir::Stmt body = init ? SumAt(stage, init->To<tir::Store>(), values)
                        : InstanceOf(stage.body, stage, values).To<tir::Stmt>();
  if (part.relocate) body = tir::RewriteUpwards(body, part.relocate).To<tir::Stmt>();
  // The analysis learns of the outer loops as the iterators of an enclosing block.
  std::vector<tir::Expr> outer;
  for (const tir::IterVar& loop : part.outer_loops) outer.push_back(loop.var());
  const tir::Stmt nest = tir::WrapInLoops(loops, Enclosed(iterators, block, body, bindings));
  const tir::Realize scope = Enclosed(part.outer_loops, block, nest, outer);
  return {{stage.site.function, tir::BlockPaths(scope).back()}, translator};
}

BlockAnalysis MakeStage(const BlockAnalysis& like, const std::vector<core::Expr>& sizes,
                        const std::function<tir::Stmt(const std::vector<tir::Expr>&)>& body) {
  const tir::Expr zero = tir::IntConstant(tir::kInt64, 0);
  std::vector<tir::For> loops;
  std::vector<tir::IterVar> iterators;
  std::vector<tir::Expr> bindings;
  std::vector<tir::Expr> values;
  for (const core::Expr& size : sizes) {
    const tir::Expr extent = like.translator->Emit(size, tir::kInt64);
    const tir::Var counter = tir::Var::Make("i", tir::kInt64);
    loops.push_back(tir::For::Make(counter, zero, extent, tir::LoopKind::kSerial, tir::NoOp()));
    iterators.push_back(tir::IterVar::Spatial(counter.Fresh(), tir::Range::Make(zero, extent)));
    bindings.push_back(counter);
    values.push_back(iterators.back().var());
  }
  const tir::Block block = like.site.block();
  const tir::Stmt nest =
      tir::WrapInLoops(loops, Enclosed(iterators, block, body(values), bindings));
  return {{like.site.function, tir::BlockPaths(Enclosed({}, block, nest)).back()},
          *like.translator};
}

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

tir::Stmt WithoutUnitAxes(const BlockAnalysis& analysis) {
  tir::Replacements zeros;
  for (const core::Iterator& axis : analysis.axes) {
    const tir::Var& var = analysis.translator->VarOf(axis.symbol);
    if (axis.range.end == 1) zeros.emplace(var.id(), tir::IntConstant(var.dtype(), 0));
  }
  return tir::Replace(analysis.body, zeros);
}

tir::Function InstallKernel(const std::vector<BlockSite>& blocks, const tir::Stmt& code) {
  const tir::Function& function = blocks.at(0).function;
  const tir::Block last = blocks.back().block();
  std::vector<tir::Stmt> bodies;
  std::vector<tir::Buffer> written;
  tir::Replacements nests;
  for (const BlockSite& site : blocks) {
    bodies.push_back(site.block().body());
    for (const tir::BufferRegion& region : site.block().regions().writes)
      written.push_back(region.buffer());
    nests.emplace(site.Loops().at(0).id(), tir::NoOp());
  }
  const tir::Stmt replaced = tir::Seq::Make(bodies);
  const std::vector<tir::Var> locals = tir::DefinitionsUnder(replaced);
  tir::AccessRegions regions;
  std::vector<tir::Stmt> statements;
  std::vector<tir::Buffer> dropped;
  int inner_buffers = 0;
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(replaced)) {
    if (tir::Contains(locals, buffer)) continue;
    if (blocks.size() > 1 && tir::Contains(written, buffer) && !tir::Mentions(code, buffer)) {
      ++inner_buffers;
      dropped.push_back(buffer);
      continue;
    }
    (tir::Contains(written, buffer) ? regions.writes : regions.reads)
        .push_back(tir::BufferRegion::Whole(buffer));
    if (IsArgument(buffer, function)) continue;
    ++inner_buffers;
    // A size worked out from the kernel's accesses holds a `max`, which TVM misprints in C.
    if (!buffer.HasFixedShape()) statements.push_back(KeepWhole(buffer));
  }
  statements.push_back(KeepValuesExact(PinDivisions(ExpandSums(code))));
  tir::Stmt body = tir::Seq::Make(statements);
  // TVM may give one inner buffer the memory of another that the kernel is the last to read. Its
  // check sees neither the accesses through views nor that vectors overlap.
  if (inner_buffers > 1) body = tir::ExternScope(body);
  const tir::Realize kernel = Enclosed({}, last, body);
  nests.insert_or_assign(blocks.back().Loops().at(0).id(),
                         kernel.WithBlock(kernel.block().WithRegions(regions)));
  return WithoutAllocations(function.WithBody(tir::Replace(function.body(), nests)), dropped);
}

}  // namespace padsched
