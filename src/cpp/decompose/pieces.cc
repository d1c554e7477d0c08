// A piece is a box in the block's iterators, and has to be confined to it by its loops.
//
// An iterator bound as `v = i + offset`, with `i` a loop of the piece, narrows that loop: for `v`
// in [1, 57) and no offset, `i` runs over 56 values and the binding becomes `v = i + 1`. A fused
// loop that spells out whole iterators is narrowed to the product of their extents. Any other
// binding, such as that of a split loop, gets a predicate, and its loops shrink to the constant
// range in which the predicate can hold.
#include "decompose/pieces.h"

#include <algorithm>

#include "core/simplify.h"
#include "lift/directives.h"
#include "lift/resolver.h"
#include "lift/sum_loops.h"
#include "workarounds/exact_values.h"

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

class PieceBuilder {
 public:
  PieceBuilder(const BlockAnalysis& analysis, const Decomposition& plan,
               const Decomposition::Piece& piece, Confinement confinement)
      : analysis_(&analysis),
        translator_(analysis.translator),
        piece_(&piece),
        confinement_(confinement),
        loops_(plan.own_loops) {
    for (const tir::For& loop : loops_) {
      if (const auto iterator = translator_->LiftLoop(loop)) ranges_.push_back(*iterator);
    }
    for (const tir::Expr& binding : analysis.site.realize().bindings()) {
      bindings_.push_back(translator_->Lift(binding));
    }
    for (const core::Iterator& axis : analysis.axes) domains_.push_back(axis.range);
    for (const core::Region::Slice& slice : piece.region.slices)
      domains_[slice.axis] = slice.part.range;
    // Narrowing a loop voids what was known of it, so only the shared loops count here.
    shared_ = analysis.facts;
    for (const core::Cond& fact : analysis.loop_facts.Conjuncts()) {
      if (!UsesOwnLoop(core::Select(fact, 1, 0))) shared_ = shared_.With(fact);
    }
  }

  PieceNest Build() {
    std::set<size_t> confined;
    const bool narrows = confinement_.bounds != TileBounds::kGuardedWhole;
    for (size_t loop = 0; narrows && loop < loops_.size(); ++loop)
      confined.merge(NarrowFusedLoop(loop));
    core::Cond guard;
    for (const core::Region::Slice& slice : piece_->region.slices) {
      const auto& binding = bindings_[slice.axis];
      if (!binding || confined.count(slice.axis) != 0 ||
          (narrows && NarrowLoop(*binding, slice.part.range)))
        continue;
      guard = guard &&
              core::Substitute(slice.part.holds, {{analysis_->axes[slice.axis].symbol, *binding}});
    }
    if (confinement_.bounds == TileBounds::kClampedLoops) ShrinkLoopsTo(guard);
    return Emit(guard);
  }

 private:
  bool UsesOwnLoop(const core::Expr& expr) const {
    return std::any_of(ranges_.begin(), ranges_.end(),
                       [&expr](const core::Iterator& own) { return expr.DependsOn(own.symbol); });
  }

  bool MovesWithOuterLoop(const core::Interval& range) const {
    const auto& sizes = analysis_->around.samples;
    std::set<core::SymbolId> symbols = range.begin.Symbols();
    symbols.merge(range.end.Symbols());
    return std::any_of(symbols.begin(), symbols.end(),
                       [&](core::SymbolId id) { return sizes.count(id) == 0; });
  }

  // All threads of a kernel share their extents, and vectors and unrolling need constant ones.
  bool CanTake(size_t loop, const core::Expr& extent) const {
    const tir::LoopKind kind = loops_[loop].loop_kind();
    if (kind == tir::LoopKind::kThreadBinding) return false;
    return kind == tir::LoopKind::kSerial || kind == tir::LoopKind::kParallel ||
           extent.AsConstant();
  }

  bool NarrowLoop(const core::Expr& binding, const core::Interval& domain) {
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      core::Iterator& own = ranges_[loop];
      const core::Expr offset = binding - own.Value();
      if (UsesOwnLoop(offset) || UsesOwnLoop(own.range.begin) || UsesOwnLoop(own.range.end))
        continue;
      if (!shared_.Proves(core::GreaterEqual(own.range.Extent(), 0))) {
        own.range.end = core::Max(own.range.begin, own.range.end);
      }
      const core::Interval range =
          core::Clamp({domain.begin - offset, domain.end - offset}, own.range, shared_);
      if (!CanTake(loop, range.Extent())) return false;
      if (confinement_.bounds != TileBounds::kClampedLoops &&
          MovesWithOuterLoop({range.begin + offset, range.end + offset})) {
        return false;
      }
      own.range = range;
      return true;
    }
    return false;
  }

  // If the loop counts through whole iterators, as `fuse` leaves it, returns them.
  std::set<size_t> NarrowFusedLoop(size_t loop) {
    core::Iterator& own = ranges_[loop];
    const auto total = own.range.end.AsConstant();
    if (own.range.begin != 0 || !total || !CanTake(loop, 0) ||
        tir::Mentions(analysis_->site.realize().predicate(), loops_[loop].var())) {
      return {};
    }
    const core::Facts facts = shared_.With(own.InRange());
    std::set<size_t> digits;
    for (size_t axis = 0; axis < bindings_.size(); ++axis) {
      if (bindings_[axis].value_or(0).DependsOn(own.symbol)) digits.insert(axis);
    }
    if (digits.size() < 2) return {};
    core::Expr position;
    core::Expr old_stride = 1;
    for (auto axis = digits.rbegin(); axis != digits.rend(); ++axis) {
      const core::Interval& whole = analysis_->axes[*axis].range;
      const core::Expr binding = bindings_[*axis].value_or(0);
      if (!whole.Extent().AsConstant() || !domains_[*axis].Extent().AsConstant() ||
          binding.Symbols().size() != 1 || !facts.Proves(whole.Contains(binding))) {
        return {};
      }
      position = position + (binding - whole.begin) * old_stride;
      old_stride = old_stride * whole.Extent();
    }
    if (old_stride != *total || !facts.Proves(core::Equal(position, own.Value()))) return {};
    core::Expr stride = 1;
    for (auto axis = digits.rbegin(); axis != digits.rend(); ++axis) {
      const core::Interval& domain = domains_[*axis];
      rebound_[*axis] =
          domain.begin + core::FloorMod(core::FloorDiv(own.Value(), stride), domain.Extent());
      stride = stride * domain.Extent();
    }
    own.range.end = std::move(stride);
    return digits;
  }

  core::Facts LoopFacts() const {
    core::Facts facts = shared_;
    for (const core::Iterator& own : ranges_) facts = facts.With(own.InRange());
    return facts;
  }

  void ShrinkLoopsTo(const core::Cond& guard) {
    const core::Facts guarded = LoopFacts().With(guard);
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      core::Interval& range = ranges_[loop].range;
      const bool is_plain = loops_[loop].loop_kind() <= tir::LoopKind::kParallel;
      if (!is_plain || !guard.DependsOn(ranges_[loop].symbol) || !range.begin.AsConstant())
        continue;
      const core::ConstantBounds bounds = guarded.Bounds(ranges_[loop].Value());
      if (!bounds.min || !bounds.max || *bounds.max < *bounds.min) continue;
      range = core::Clamp({*bounds.min, *bounds.max + 1}, range, shared_);
    }
  }

  tir::Block BuildBlock() const {
    const tir::Block original = analysis_->site.block();
    std::vector<tir::IterVar> iterators;
    for (size_t axis = 0; axis < domains_.size(); ++axis) {
      const tir::Var& var = translator_->VarOf(analysis_->axes[axis].symbol);
      iterators.push_back(tir::IterVar::Spatial(
          var, tir::Range::Make(translator_->Emit(domains_[axis].begin, var.dtype()),
                                translator_->Emit(domains_[axis].Extent(), var.dtype()))));
    }
    const tir::Stmt body = ExpandSums(BodyIn(*analysis_, piece_->region));
    const tir::Block block =
        tir::Block::Make(piece_->name, iterators, {}, body, original.annotations());
    return WithExactRegions(block, *translator_).WithBody(KeepValuesExact(body));
  }

  tir::Stmt Guarded(const std::vector<tir::Expr>& bindings, const tir::Expr& predicate,
                    const tir::Expr& guard) const {
    const auto realize = [&](const tir::Expr& test) {
      return tir::Realize::Make(bindings, tir::And(predicate, test), BuildBlock());
    };
    if (confinement_.bounds == TileBounds::kClampedLoops || guard.IsTrue()) return realize(guard);
    if (!confinement_.is_guard_named)
      return realize(tir::Or(guard, tir::Opaque(tir::BoolConstant(false))));
    // TVM would see through a variable of an index type, and cannot parse a boolean one.
    const auto flag = tir::DataType::Int(8);
    const tir::Var inside = tir::Var::Make("in_" + piece_->name, flag);
    return tir::Seq::Make(
        {tir::Bind::Make(inside, tir::Cast(flag, guard)),
         realize(tir::Binary::Make(tir::Kind::kLess, tir::IntConstant(flag, 0), inside))});
  }

  PieceNest Emit(const core::Cond& guard) const {
    // Loops start at zero, so their starts move into the bindings.
    core::Substitution shifts;
    tir::Replacements shifted_vars;
    core::Facts facts = shared_;
    std::vector<core::Expr> extents;
    for (const core::Iterator& own : ranges_) {
      const tir::Var& var = translator_->VarOf(own.symbol);
      const core::Expr begin = core::Substitute(own.range.begin, shifts);
      extents.push_back(core::Substitute(own.range.Extent(), shifts));
      facts = facts.With(core::Interval{0, extents.back()}.Contains(own.Value()));
      shifts[own.symbol] = own.Value() + begin;
      if (begin != 0)
        shifted_vars.emplace(var.id(), translator_->Emit(own.Value() + begin, var.dtype()));
    }
    core::Simplifier simplify(facts);
    const tir::Realize original = analysis_->site.realize();
    std::vector<tir::Expr> bindings = original.bindings();
    for (size_t axis = 0; axis < bindings.size(); ++axis) {
      const auto rebound = rebound_.find(axis);
      tir::Expr binding = tir::Replace(bindings[axis], shifted_vars);
      const auto shifted =
          binding.SameAs(bindings[axis]) ? std::nullopt : translator_->Lift(binding);
      if (shifted)
        binding = translator_->Emit(*shifted, binding.dtype());  // Cancels `t + (i - t)`.
      if (rebound != rebound_.end())
        binding = translator_->Emit(simplify(rebound->second), binding.dtype());
      bindings[axis] = binding;
    }
    tir::Expr predicate = tir::Replace(original.predicate(), shifted_vars);
    if (confinement_.bounds == TileBounds::kClampedLoops)
      predicate = Resolver(*translator_, facts)(predicate);
    const core::Facts placed = facts.With(translator_->Implied(predicate, true));
    tir::Stmt nest =
        Guarded(bindings, predicate,
                translator_->Emit(core::Simplify(core::Substitute(guard, shifts), placed)));
    for (size_t loop = loops_.size(); loop-- > 0;) nest = WrapIn(loops_[loop], extents[loop], nest);
    if (!piece_->region.IsInterior()) nest = tir::Duplicate(nest);
    return {nest, tir::BlockPaths(nest)[0].back().To<tir::Realize>().block()};
  }

  tir::For WrapIn(tir::For loop, const core::Expr& extent, const tir::Stmt& body) const {
    // The cut has carried out an ALWAYS, which would otherwise find nothing to cut at lowering.
    if (PolicyOf(loop) != core::Policy::kNever)
      loop = loop.WithAnnotations(loop.annotations().Without(kPolicyKey));
    if (extent == 1 && loop.loop_kind() == tir::LoopKind::kVectorized)
      loop = loop.WithKind(tir::LoopKind::kSerial);
    const tir::DataType dtype = loop.var().dtype();
    return loop.WithRange(tir::IntConstant(dtype, 0), translator_->Emit(extent, dtype))
        .WithBody(body);
  }

  const BlockAnalysis* analysis_;
  Translator* translator_;
  const Decomposition::Piece* piece_;
  Confinement confinement_;
  std::vector<tir::For> loops_;
  std::vector<core::Iterator> ranges_;  // Of `loops_`, as narrowed so far.
  std::vector<std::optional<core::Expr>> bindings_;
  std::map<size_t, core::Expr> rebound_;  // The bindings that a narrowed fused loop replaces.
  std::vector<core::Interval> domains_;
  core::Facts shared_;
};

}  // namespace

PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, Confinement confinement) {
  return PieceBuilder(analysis, plan, piece, confinement).Build();
}

tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region) {
  return Resolver(*analysis.translator,
                  analysis.facts.With(analysis.InDomain() && region.Holds()))(analysis.body);
}

}  // namespace padsched
