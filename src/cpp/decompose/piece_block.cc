#include "decompose/piece_block.h"

#include <algorithm>

#include "core/simplify.h"
#include "lift/resolver.h"
#include "lift/sum_loops.h"
#include "workarounds/exact_values.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {
namespace {

// `x[i]` reads that one element, however `i` is spelt. TVM widens an index that holds a select,
// so it is asked only about buffers that are accessed at several indices, or through data.
tir::Block WithExactRegions(const tir::Block& block, Translator& translator) {
  tir::AccessRegions points;
  std::vector<tir::Buffer> others;
  const auto add = [&](std::vector<tir::BufferRegion>& regions, const tir::Buffer& buffer,
                       const std::vector<tir::Expr>& indices) {
    const auto is_plain = [&translator](const tir::Expr& index) {
      return translator.Lift(index).has_value();
    };
    const tir::BufferRegion point = tir::BufferRegion::Point(buffer, indices);
    const auto known =
        std::find_if(regions.begin(), regions.end(),
                     [&buffer](const tir::BufferRegion& r) { return r.buffer().SameAs(buffer); });
    const bool differs = known != regions.end() && !tir::StructurallyEqual(*known, point);
    if (differs || !std::all_of(indices.begin(), indices.end(), is_plain)) others.push_back(buffer);
    if (known == regions.end()) regions.push_back(point);
  };
  for (const auto& load : tir::Collect<tir::Load>(block.body()))
    add(points.reads, load.buffer(), load.indices());
  for (const auto& store : tir::Collect<tir::Store>(block.body()))
    add(points.writes, store.buffer(), store.indices());
  const std::vector<tir::Var> locals = tir::DefinitionsUnder(block.body());
  std::vector<tir::Buffer> buffers;
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(block.body())) {
    if (!tir::Contains(locals, buffer)) buffers.push_back(buffer);
  }
  if (!locals.empty() || buffers.size() != points.reads.size() + points.writes.size()) {
    return block.WithRegions(block.InferRegions(buffers));
  }
  if (others.empty()) return block.WithRegions(points);
  const tir::AccessRegions inferred = block.InferRegions(others);
  for (tir::BufferRegion& point : points.reads) {
    for (const tir::BufferRegion& region : inferred.reads) {
      if (region.buffer().SameAs(point.buffer())) point = region;
    }
  }
  return block.WithRegions(
      {points.reads, inferred.writes.empty() ? points.writes : block.InferRegions(buffers).writes});
}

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
                           const std::vector<PieceAxis>& axes) {
  Translator& translator = *analysis.translator;
  std::vector<tir::IterVar> iterators;
  std::vector<tir::Var> vars;
  core::Substitution shifts;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const core::Iterator& iterator = analysis.axes[axis];
    const tir::Var var = translator.VarOf(iterator.symbol);
    const tir::Expr extent =
        translator.Emit(core::Substitute(axes[axis].extent, shifts), var.dtype());
    vars.push_back(var);
    iterators.push_back(tir::IterVar::Spatial(
        var, tir::Range::Make(translator.Emit(axes[axis].first, var.dtype()), extent)));
    shifts[iterator.symbol] = iterator.Value() + core::Substitute(axes[axis].start, shifts);
  }
  const tir::Stmt body = Shifted(ExpandSums(BodyIn(analysis, piece.region)), shifts, translator);
  const tir::Block block =
      tir::Block::Make(piece.name, iterators, {}, body, analysis.site.block().annotations());
  return WithExactRegions(block, translator)
      .WithBody(KeepValuesExact(PinInvariantDivisions(body, vars)));
}

tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region) {
  return Resolver(*analysis.translator,
                  analysis.facts.With(analysis.InDomain() && region.Holds()))(analysis.body);
}

}  // namespace padsched
