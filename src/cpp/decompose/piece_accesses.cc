#include "decompose/piece_accesses.h"

#include <algorithm>

#include "core/cut.h"
#include "core/simplify.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// `x[i]` reads that one element, however `i` is spelt. TVM widens an index that holds a select,
// so it is asked only about buffers that are accessed at several indices, or through data.
tir::Block WithExactRegions(const tir::Block& block, Translator& translator) {
  if (block.init()) return block.WithRegions(block.InferRegions(tir::Collect<tir::Buffer>(block)));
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

// TVM finds no bound on a lazy choice, or on a division by a symbol, and `compute_at` then fails.
bool IsBeyondTvmsBounds(const core::Expr& index) {
  return core::MayDivideByZero(index, core::Facts());
}

// TVM's bounds on one span both of its arms, wherever either is taken.
bool HasSelect(const core::Expr& index) {
  const std::vector<core::Atom> atoms = core::AtomsOf(index);
  return std::any_of(atoms.begin(), atoms.end(),
                     [](const core::Atom& atom) { return atom->op == core::Op::kSelect; });
}

// `first` to `last`, less what lies outside `size` or is reached only by iterations that stray.
std::pair<core::Expr, core::Expr> Clamped(core::Expr first, core::Expr last, const core::Expr& size,
                                          const std::vector<core::Iterator>& strays) {
  const auto is_linear = [&](const core::Iterator& stray) {
    const auto slope = first.Slope(stray.symbol);
    return slope && slope == last.Slope(stray.symbol) && !HasSelect(first);
  };
  if (IsBeyondTvmsBounds(first) || IsBeyondTvmsBounds(last) ||
      !std::all_of(strays.begin(), strays.end(), is_linear))
    return {core::Max(first, 0), core::Min(last, size - 1)};
  for (const core::Iterator& stray : strays) {
    core::Expr low = core::Max(stray.Value(), stray.range.begin);
    core::Expr high = core::Min(stray.Value(), stray.range.end - 1);
    if (first.Coefficient(stray.symbol) < 0) std::swap(low, high);
    first = core::Substitute(first, {{stray.symbol, low}});
    last = core::Substitute(last, {{stray.symbol, high}});
  }
  return {first, last};
}

tir::BufferRegion Clamped(const tir::BufferRegion& region,
                          const std::vector<core::Iterator>& strays, Translator& translator) {
  std::vector<tir::Range> ranges = region.ranges();
  const std::vector<tir::Expr> shape = region.buffer().shape();
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const tir::DataType dtype = ranges[axis].min().dtype();
    const auto start = translator.Lift(ranges[axis].min());
    const auto extent = translator.Lift(ranges[axis].extent());
    const auto size = translator.Lift(shape[axis]);
    if (!start || !extent || !size) continue;
    const auto [first, last] = Clamped(*start, *start + *extent - 1, *size, strays);
    if (first == *start && last == *start + *extent - 1) continue;
    // TVM adds these two up again, and finds its bound only if that cancels.
    const tir::Expr begin = translator.Emit(first, dtype);
    ranges[axis] = tir::Range::Make(
        begin, tir::Binary::Make(tir::Kind::kSub, translator.Emit(last + 1, dtype), begin));
  }
  return tir::BufferRegion::Make(region.buffer(), ranges);
}

}  // namespace

tir::Block WithPieceAccesses(const tir::Block& block, const std::vector<core::Iterator>& strays,
                             bool clamps_reads, Translator& translator) {
  tir::AccessRegions regions = WithExactRegions(block, translator).regions();
  for (tir::BufferRegion& region : regions.reads)
    region = Clamped(region, clamps_reads ? strays : std::vector<core::Iterator>{}, translator);
  for (tir::BufferRegion& region : regions.writes) region = Clamped(region, strays, translator);
  return block.WithRegions(regions);
}

tir::Stmt InOwnScope(const tir::Stmt& nest, const std::string& name, Translator& translator) {
  const auto scope = tir::Block::Make(name, {}, {}, nest, tir::Annotations::Empty());
  tir::AccessRegions regions = scope.InferRegions(tir::Collect<tir::Buffer>(nest));
  // `cache_read` copies all that the scope reads, and an edge's taps reach beyond their buffer.
  for (tir::BufferRegion& read : regions.reads) {
    std::vector<tir::Range> ranges = tir::BufferRegion::Whole(read.buffer()).ranges();
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      const auto start = translator.Lift(read.ranges()[axis].min());
      const auto extent = translator.Lift(read.ranges()[axis].extent());
      const auto size = translator.Lift(ranges[axis].extent());
      if (!start || !extent || !size || IsBeyondTvmsBounds(*start + *extent)) continue;
      const core::Interval within = core::Clamp({*start, *start + *extent}, {0, *size}, {});
      const tir::DataType dtype = ranges[axis].extent().dtype();
      ranges[axis] = tir::Range::Make(translator.Emit(within.begin, dtype),
                                      translator.Emit(within.Extent(), dtype));
    }
    read = tir::BufferRegion::Make(read.buffer(), ranges);
  }
  return tir::Realize::Make({}, tir::BoolConstant(true), scope.WithRegions(regions));
}

}  // namespace padsched
