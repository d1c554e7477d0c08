#include "decompose/piece_block.h"

#include "core/simplify.h"
#include "decompose/piece_accesses.h"
#include "lift/resolver.h"
#include "lift/sum_loops.h"
#include "workarounds/exact_values.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {
namespace {

// Folds the starts into each index, so that `x[v + 2 - 2]` reads `x[v]`, as an intrinsic spells it.
tir::Stmt Shifted(const tir::Stmt& body, const core::Substitution& shifts, Translator& translator) {
  const std::function<tir::Node(const tir::Node&)> shift = [&](const tir::Node& node) -> tir::Node {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return tir::Rebuild(node, shift);
    const Translator::Meaning& meaning = translator.MeaningOf(*expr);
    if (meaning.value) {
      const core::Expr value = core::Substitute(*meaning.value, shifts);
      if (value == *meaning.value) return node;
      return translator.Emit(value, expr->dtype(), meaning.is_wide);
    }
    if (meaning.cond) {
      const core::Cond cond = core::Substitute(*meaning.cond, shifts);
      if (cond == *meaning.cond) return node;
      return translator.Emit(cond, meaning.is_wide);
    }
    return tir::MapChildren(node, shift);
  };
  return shift(body).To<tir::Stmt>();
}

Resolver ResolverIn(const BlockAnalysis& analysis, const core::Region& region) {
  return {*analysis.translator, analysis.facts.With(analysis.InDomain() && region.Holds())};
}

tir::Block WithExactValues(const tir::Block& block, const std::vector<tir::Var>& iterators) {
  const auto init = block.init();
  const tir::Stmt body = PinInvariantDivisions(block.body(), iterators);
  if (!init) return block.WithBody(KeepValuesExact(body, iterators));
  // Within its block, a lone update stays in the form by which TVM knows a reduction.
  const tir::Block bare = tir::Block::Make("", {}, {}, body, block.annotations()).WithInit(*init);
  return block
      .WithBody(tir::Store::Matches(body) ? KeepValuesExact(bare, iterators).To<tir::Block>().body()
                                          : KeepValuesExact(body, iterators))
      .WithInit(KeepValuesExact(PinInvariantDivisions(*init, iterators), iterators));
}

}  // namespace

std::vector<PieceAxis> AxesOf(const BlockAnalysis& analysis, const core::Region& region) {
  std::vector<core::Interval> box;
  box.reserve(analysis.axes.size());
  for (const core::Iterator& axis : analysis.axes) box.push_back(axis.range);
  for (const core::Region::Slice& slice : region.slices) box[slice.axis] = slice.part.range;
  std::vector<PieceAxis> axes;
  axes.reserve(box.size());
  for (const core::Interval& range : box) {
    // Where an empty piece starts does not matter.
    const core::Facts inhabited = analysis.facts.With(core::Less(range.begin, range.end));
    axes.push_back({core::Simplify(range.begin, inhabited), range.Extent()});
  }
  return axes;
}

tir::Block BuildPieceBlock(const BlockAnalysis& analysis, const Decomposition::Piece& piece,
                           const std::vector<PieceAxis>& axes, bool clamps_reads) {
  Translator& translator = *analysis.translator;
  const tir::Block whole = analysis.site.block();
  std::vector<tir::IterVar> iterators;
  std::vector<tir::Var> vars;
  std::vector<core::Iterator> strays;
  core::Substitution shifts;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const core::Iterator& iterator = analysis.axes[axis];
    const tir::Var var = translator.VarOf(iterator.symbol);
    const core::Expr count = core::Substitute(axes[axis].extent, shifts);
    const tir::Expr extent = translator.Emit(count, var.dtype());
    if (axes[axis].may_stray)
      strays.push_back({iterator.symbol, {axes[axis].first, axes[axis].first + count}});
    vars.push_back(var);
    iterators.push_back(whole.iterators()[axis].WithDomain(
        tir::Range::Make(translator.Emit(axes[axis].first, var.dtype()), extent)));
    shifts[iterator.symbol] = iterator.Value() + core::Substitute(axes[axis].start, shifts);
  }
  const tir::Stmt body = Shifted(ExpandSums(BodyIn(analysis, piece.region)), shifts, translator);
  tir::Block block = tir::Block::Make(piece.name, iterators, {}, body, whole.annotations());
  if (const auto init = whole.init()) {
    const tir::Stmt start = ResolverIn(analysis, piece.region)(InlineIndexLets(*init, translator));
    block = block.WithInit(Shifted(start, shifts, translator));
  }
  return WithExactValues(WithPieceAccesses(block, strays, clamps_reads, translator), vars);
}

tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region) {
  return ResolverIn(analysis, region)(analysis.body);
}

}  // namespace padsched
