// A piece is a box in the block's iterators, and its loops must not leave that box.
//
// An iterator bound as `v = i + offset`, with `i` a loop of the piece, narrows that loop: for `v`
// in [1, 57) and no offset, `i` runs over 56 values. A fused loop that spells out whole iterators
// is narrowed to the product of their extents.
//
// Under a tile, that would give a loop whose extent varies from tile to tile, which TVM cannot
// vectorize or unroll. So such a binding gets a predicate, as does that of a split loop, and its
// loops shrink to the constant range in which the predicate can hold. For 256 rows in tiles of 32:
//
//   for i in range(1):  where(tile * 32 + i < 1)          the edge before
//   for i in range(34): where(1 <= tile * 32 + i < 257)   the interior
//   for i in range(1):  where(224 <= tile * 32 + i)       the edge after, 33 rows into its tile
#include "decompose/pieces.h"

#include <algorithm>

#include "core/simplify.h"
#include "decompose/piece_accesses.h"
#include "decompose/piece_block.h"
#include "lift/directives.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using Guard = PieceForm::Guard;
using Loops = PieceForm::Loops;
using Starts = PieceForm::Starts;

// TVM learns nothing from this form of `test`, nor from the other conditions around it.
tir::Expr Hidden(const tir::Expr& test) {
  return tir::Or(test, tir::Opaque(tir::BoolConstant(false)));
}

// Beside a limit that TVM can solve, a hidden test counts as solved, and the others still count.
tir::Expr HiddenBesideLimit(const tir::Expr& test, const BlockSite& site) {
  const std::vector<tir::For> loops = site.Loops();
  const auto fixed = std::find_if(loops.rbegin(), loops.rend(), [](const tir::For& loop) {
    return loop.min().AsInt() == 0 && loop.extent().AsInt() > 1;
  });
  if (fixed == loops.rend()) return Hidden(test);
  return tir::And(Hidden(test),
                  tir::Binary::Make(tir::Kind::kLessEqual, fixed->min(), fixed->var()));
}

// `blockize` keeps only the predicates that `split` makes, and silently drops the others. It
// refuses if it cannot read one, such as this, which always holds.
tir::Expr SafeFromBlockize(const tir::Expr& test, const BlockSite& site) {
  const std::vector<tir::For> loops = site.Loops();
  if (loops.empty()) return test;
  const tir::Expr zero = tir::IntConstant(loops[0].var().dtype(), 0);
  const tir::Expr positive = tir::Binary::Make(tir::Kind::kMax, loops[0].var(), zero);
  return tir::And(test, tir::Binary::Make(tir::Kind::kLessEqual, zero, positive));
}

// A split makes upper limits only.
bool HasLowerLimit(const tir::Expr& test) {
  const auto operation = test.As<tir::Binary>();
  if (!operation) return false;
  if (test.kind() == tir::Kind::kAnd)
    return HasLowerLimit(operation->a()) || HasLowerLimit(operation->b());
  return test.kind() != tir::Kind::kLess || operation->a().AsInt().has_value();
}

// TVM draws wrong indices from a plain limit on a coordinate of a fused loop.
bool Divides(const tir::Expr& test) {
  const std::vector<tir::Binary> parts = tir::Collect<tir::Binary>(test);
  return std::any_of(parts.begin(), parts.end(),
                     [](const tir::Binary& part) { return tir::IsDivision(part.kind()); });
}

class PieceBuilder {
 public:
  PieceBuilder(const BlockAnalysis& analysis, const Decomposition& plan,
               const Decomposition::Piece& piece, PieceForm form)
      : analysis_(&analysis),
        translator_(analysis.translator),
        piece_(&piece),
        form_(form),
        clamps_reads_(plan.rules.clamps_reads),
        loops_(plan.own_loops),
        axes_(AxesOf(analysis, piece.region)) {
    for (PieceAxis& axis : axes_) {
      if (form.starts == Starts::kZeroIfConstant && !axis.start.AsConstant())
        std::swap(axis.start, axis.first);
    }
    for (const tir::For& loop : loops_) {
      if (const auto iterator = translator_->LiftLoop(loop)) ranges_.push_back(*iterator);
    }
    for (const tir::Expr& binding : analysis.site.realize().bindings()) {
      bindings_.push_back(translator_->Lift(binding));
    }
    // Narrowing a loop voids what was known of it, so only the shared loops count here.
    shared_ = analysis.facts;
    for (const core::Cond& fact : analysis.loop_facts.Conjuncts()) {
      if (!UsesOwnLoop(core::Select(fact, 1, 0))) shared_ = shared_.With(fact);
    }
  }

  PieceNest Build() {
    std::set<size_t> narrowed;
    const bool narrows = form_.loops != Loops::kWhole;
    for (size_t loop = 0; narrows && loop < loops_.size(); ++loop)
      narrowed.merge(NarrowFusedLoop(loop));
    core::Cond guard;
    for (const core::Region::Slice& slice : piece_->region.slices) {
      const auto& binding = bindings_[slice.axis];
      if (!binding || narrowed.count(slice.axis) != 0 ||
          (narrows && NarrowLoop(*binding, slice.part.range)))
        continue;
      guard = guard &&
              core::Substitute(slice.part.holds, {{analysis_->axes[slice.axis].symbol, *binding}});
    }
    const core::Cond reached = piece_->region.IsInterior() ? core::Cond() : ReachedIf(guard);
    if (form_.loops == Loops::kShrunk) ShrinkLoopsTo(guard);
    if (form_.guard == Guard::kPlain) FollowNarrowAxes();
    return Emit(guard, reached);
  }

 private:
  bool ShowsPredicate() const {
    return form_.guard == Guard::kBesidePredicate || form_.guard == Guard::kNamed;
  }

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
      if (MovesWithOuterLoop({range.begin + offset, range.end + offset}) &&
          range.Extent() != own.range.Extent()) {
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
      if (!whole.Extent().AsConstant() || !axes_[*axis].extent.AsConstant() ||
          binding.Symbols().size() != 1 || !facts.Proves(whole.Contains(binding))) {
        return {};
      }
      position = position + (binding - whole.begin) * old_stride;
      old_stride = old_stride * whole.Extent();
    }
    if (old_stride != *total || !facts.Proves(core::Equal(position, own.Value()))) return {};
    core::Expr stride = 1;
    for (auto axis = digits.rbegin(); axis != digits.rend(); ++axis) {
      const core::Expr& extent = axes_[*axis].extent;
      rebound_[*axis] = core::FloorMod(core::FloorDiv(own.Value(), stride), extent);
      stride = stride * extent;
    }
    own.range.end = std::move(stride);
    return digits;
  }

  core::Facts LoopFacts() const {
    core::Facts facts = shared_;
    for (const core::Iterator& own : ranges_) facts = facts.With(own.InRange());
    return facts;
  }

  // A test of the shared loops alone, which fails only if no iteration of the piece passes `guard`.
  // Compilers hoist it. As an `if` around the nest, it would also catch the loops that `merge`
  // adds.
  core::Cond ReachedIf(const core::Cond& guard) const {
    const core::Facts guarded = LoopFacts().With(guard);
    core::Cond reached;
    for (const core::Cond& limit : guard.Conjuncts()) {
      if (limit.kind() != core::Cond::Kind::kNonNegative) continue;
      const auto lowest = core::WorstCase(-limit.expr(), ranges_);
      if (!lowest || core::MayDivideByZero(*lowest, shared_)) continue;
      const core::Cond test = core::Cond::NonNegative(-*lowest);
      if (MovesWithOuterLoop({*lowest, 0}) && guarded.Proves(test)) reached = reached && test;
    }
    return core::Simplify(reached, shared_);
  }

  void ShrinkLoopsTo(const core::Cond& guard) {
    const core::Cond predicate = translator_->Implied(analysis_->site.realize().predicate(), true);
    const core::Facts guarded = LoopFacts().With(guard && predicate);
    for (size_t loop = 0; loop < loops_.size(); ++loop) {
      core::Interval& range = ranges_[loop].range;
      if (!guard.DependsOn(ranges_[loop].symbol) || !range.begin.AsConstant()) continue;
      const core::ConstantBounds bounds = guarded.Bounds(ranges_[loop].Value());
      if (!bounds.min || !bounds.max || *bounds.max < *bounds.min) continue;
      const core::Interval hull = core::Clamp({*bounds.min, *bounds.max + 1}, range, shared_);
      if (CanTake(loop, hull.Extent())) range = hull;
    }
  }

  // With symbolic sizes, a narrow edge may lie anywhere in its tile. Its loop then starts there.
  void FollowNarrowAxes() {
    for (const core::Region::Slice& slice : piece_->region.slices) {
      const auto width = shared_.Bounds(axes_[slice.axis].extent).max;
      const auto& binding = bindings_[slice.axis];
      if (!width || !binding || slice.part.side == core::Side::kInterior) continue;
      for (size_t loop = 0; loop < loops_.size(); ++loop) {
        core::Iterator& own = ranges_[loop];
        const core::Expr offset = *binding - own.Value();
        const auto first = own.range.begin.AsConstant();
        const auto end = own.range.end.AsConstant();
        if (UsesOwnLoop(offset) || !first || !end || *end - *first <= 2 * *width ||
            !CanTake(loop, *width)) {
          continue;
        }
        const core::Expr begin =
            core::Max(core::Min(axes_[slice.axis].start - offset, *end - *width), *first);
        own.range = {begin, begin + *width};
      }
    }
  }

  void FindStrayAxes(const std::vector<tir::Expr>& bindings, const core::Facts& in_loops) {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      PieceAxis& own = axes_[axis];
      const auto value = translator_->Lift(bindings[axis]);
      own.may_stray =
          value &&
          !in_loops.Proves(core::Interval{own.first, own.first + own.extent}.Contains(*value));
    }
  }

  // The limits in `predicate` that are limits on an iterator, in terms of the iterators.
  tir::Expr OnIterators(const tir::Expr& predicate, const std::vector<tir::Expr>& bindings) const {
    core::Cond limits;
    for (const core::Cond& limit : translator_->Implied(predicate, true).Conjuncts()) {
      if (limit.kind() != core::Cond::Kind::kNonNegative) continue;
      for (size_t axis = 0; axis < bindings.size(); ++axis) {
        const core::Expr binding = translator_->Lift(bindings[axis]).value_or(0);
        for (const int64_t sign : {1, -1}) {
          const core::Expr rest = limit.expr() - binding * sign;
          if (!MovesWithOuterLoop({rest, 0}))
            limits = limits && core::Cond::NonNegative(rest + analysis_->axes[axis].Value() * sign);
        }
      }
    }
    return translator_->Emit(limits);
  }

  tir::Stmt Guarded(const std::vector<tir::Expr>& bindings, const tir::Expr& predicate,
                    const tir::Expr& guard, const tir::Expr& reached) const {
    const auto realize = [&](const tir::Expr& test) {
      return tir::Realize::Make(bindings, test,
                                BuildPieceBlock(*analysis_, *piece_, axes_, clamps_reads_));
    };
    const tir::Expr test = tir::And(predicate, guard);
    const bool is_plain = form_.guard == Guard::kPlain ||
                          (form_.guard == Guard::kHiddenOnEdges && piece_->region.IsInterior());
    if ((test.IsTrue() && form_.starts == Starts::kZero) || (is_plain && !Divides(guard))) {
      const bool is_of_a_split = guard.IsTrue() && !HasLowerLimit(test);
      return realize(is_of_a_split ? test : SafeFromBlockize(test, analysis_->site));
    }
    if (!ShowsPredicate()) return realize(Hidden(tir::And(reached, test)));
    if (form_.guard == Guard::kBesidePredicate) {
      // The inner predicate decides nothing, so a primitive that drops it changes no value. As an
      // `if` around the piece, it would crash `loop_partition`.
      tir::Realize piece = realize(HiddenBesideLimit(tir::And(reached, test), analysis_->site));
      const tir::Block block = piece.block();
      const tir::Expr limits = OnIterators(predicate, bindings);
      if (limits.IsTrue()) return piece;
      const tir::Block inner =
          tir::Block::Make(block.name() + "_in_tile", {},
                           block.InferRegions(tir::Collect<tir::Buffer>(block.body())),
                           block.body(), tir::Annotations::Empty());
      return piece.WithBlock(block.WithBody(tir::Realize::Make({}, limits, inner)));
    }
    // TVM would see through a variable of an index type, and cannot parse a boolean one.
    // WGSL has no smaller integer.
    const auto flag = tir::DataType::UInt(32);
    const tir::Var inside = tir::Var::Make("in_" + piece_->name, flag);
    const tir::Expr is_inside =
        tir::Binary::Make(tir::Kind::kLess, tir::IntConstant(flag, 0), inside);
    return tir::Seq::Make(
        {tir::Bind::Make(inside, tir::Cast(flag, guard)),
         realize(SafeFromBlockize(tir::And(predicate, is_inside), analysis_->site))});
  }

  // The parts of `predicate` that `facts` leave open, spelt as they were for TVM's analyses.
  tir::Expr Unimplied(const tir::Expr& predicate, const core::Facts& facts) const {
    if (predicate.kind() == tir::Kind::kAnd) {
      const auto both = predicate.To<tir::Binary>();
      return tir::And(Unimplied(both.a(), facts), Unimplied(both.b(), facts));
    }
    const auto& cond = translator_->MeaningOf(predicate).cond;
    return cond && facts.Proves(*cond) ? tir::BoolConstant(true) : predicate;
  }

  // `moved` replaces each loop's variable, and `shifts` does the same for its symbol.
  std::vector<tir::Expr> Bindings(const tir::Replacements& moved, const core::Substitution& shifts,
                                  const core::Facts& facts) const {
    core::Simplifier simplify(facts);
    std::vector<tir::Expr> bindings = analysis_->site.realize().bindings();
    core::Substitution outer_axes;
    for (size_t axis = 0; axis < bindings.size(); ++axis) {
      const tir::DataType dtype = bindings[axis].dtype();
      const core::Expr start = core::Substitute(axes_[axis].start, outer_axes);
      if (const auto rebound = rebound_.find(axis); rebound != rebound_.end()) {
        bindings[axis] = translator_->Emit(simplify(rebound->second), dtype);
      } else if (const auto& binding = bindings_[axis]) {
        core::Expr value = core::Substitute(*binding - start, shifts);
        if (value != *binding) bindings[axis] = translator_->Emit(simplify(value), dtype);
        outer_axes[analysis_->axes[axis].symbol] = *binding;
      } else {
        if (start != 0) {
          bindings[axis] =
              tir::Binary::Make(tir::Kind::kSub, bindings[axis], translator_->Emit(start, dtype));
        }
        bindings[axis] = tir::Replace(bindings[axis], moved);
      }
    }
    return bindings;
  }

  PieceNest Emit(const core::Cond& guard, const core::Cond& reached) {
    // Loops start at zero, so their starts move into the bindings.
    core::Substitution shifts;
    tir::Replacements moved;
    core::Facts facts = shared_;
    std::vector<core::Expr> extents;
    for (const core::Iterator& own : ranges_) {
      const tir::Var var = translator_->VarOf(own.symbol);
      const core::Expr begin = core::Substitute(own.range.begin, shifts);
      extents.push_back(core::Substitute(own.range.Extent(), shifts));
      facts = facts.With(core::Interval{0, extents.back()}.Contains(own.Value()));
      shifts[own.symbol] = own.Value() + begin;
      if (begin != 0) moved.emplace(var.id(), translator_->Emit(own.Value() + begin, var.dtype()));
    }
    const core::Cond own_guard = core::Simplify(core::Substitute(guard, shifts), facts);
    const tir::Expr predicate =
        Unimplied(tir::Replace(analysis_->site.realize().predicate(), moved),
                  ShowsPredicate() ? facts : facts.With(own_guard));
    const core::Facts placed = facts.With(translator_->Implied(predicate, true));
    const std::vector<tir::Expr> bindings = Bindings(moved, shifts, facts);
    if (!own_guard.IsTrue() || !predicate.IsTrue()) FindStrayAxes(bindings, facts);
    tir::Stmt nest =
        Guarded(bindings, predicate, translator_->Emit(core::Simplify(own_guard, placed)),
                translator_->Emit(reached));
    for (size_t loop = loops_.size(); loop-- > 0;) nest = WrapIn(loops_[loop], extents[loop], nest);
    if (!piece_->region.IsInterior()) nest = tir::Duplicate(nest);
    const auto realize = tir::BlockPaths(nest)[0].back().To<tir::Realize>();
    return {
        IsWholeReduction(realize) ? InOwnScope(nest, piece_->name + "_scope", *translator_) : nest,
        realize.block(),
        std::any_of(axes_.begin(), axes_.end(), std::mem_fn(&PieceAxis::may_stray))};
  }

  // Whether each run of the piece's loops starts and finishes a box of results. In a scope,
  // `blockize` would take a shared loop in a binding for zero.
  bool IsWholeReduction(const tir::Realize& realize) const {
    if (!realize.block().init() || !realize.predicate().IsTrue()) return false;
    const std::vector<tir::For> all = analysis_->site.Loops();
    for (const tir::Expr& binding : realize.bindings()) {
      for (size_t loop = 0; loop + loops_.size() < all.size(); ++loop) {
        if (tir::Mentions(binding, all[loop].var())) return false;
      }
    }
    return true;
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
  PieceForm form_;
  bool clamps_reads_;
  std::vector<tir::For> loops_;
  std::vector<PieceAxis> axes_;
  std::vector<core::Iterator> ranges_;  // Of `loops_`, as narrowed so far.
  std::vector<std::optional<core::Expr>> bindings_;
  std::map<size_t, core::Expr> rebound_;  // The bindings that a narrowed fused loop replaces.
  core::Facts shared_;
};

}  // namespace

PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, PieceForm form) {
  return PieceBuilder(analysis, plan, piece, form).Build();
}

}  // namespace padsched
