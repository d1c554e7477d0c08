#include "partition/loop_judge.h"

#include <algorithm>

#include "core/seams.h"
#include "lift/directives.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

using core::Policy;

// Past this many entries, any saving at all pays for its code, and products stay far from overflow.
constexpr int64_t kPlenty = int64_t{1} << 24;

bool IsThreadIndex(const tir::For& loop) {
  return loop.loop_kind() == tir::LoopKind::kThreadBinding &&
         loop.thread_tag().rfind("blockIdx", 0) != 0;
}

// Whether all its iterations store to the same elements of some buffer.
bool IsReduction(const tir::For& loop) {
  const std::vector<tir::Store> stores = tir::Collect<tir::Store>(loop);
  return loop.loop_kind() != tir::LoopKind::kThreadBinding &&
         std::any_of(stores.begin(), stores.end(), [&loop](const tir::Store& store) {
           const tir::Load context = tir::Load::Make(store.buffer(), store.indices());
           return !tir::Mentions(context, loop.var()) &&
                  tir::Mentions(store.value(), store.buffer());
         });
}

// As many as leave room for the bodies that the ALWAYS loops inside ask for.
size_t MostPieces(const tir::For& loop, const LoopContext& context) {
  int pieces = core::kMaxPieces / context.copies;
  for (const tir::For& inner : tir::LoopsUnder(loop.body())) {
    if (core::CutsInsideEdges(PolicyOf(inner).value_or(Policy::kAuto))) pieces /= 3;
  }
  return pieces;
}

bool IsHinted(const tir::For& loop, const LoopContext& context, Translator& translator) {
  const std::vector<core::Cond>& hints = context.scope.around.likely;
  const core::SymbolId symbol = translator.SymbolOf(loop.var());
  return std::any_of(hints.begin(), hints.end(),
                     [symbol](const core::Cond& hint) { return hint.DependsOn(symbol); });
}

// A loop of symbolic length over an input of fixed size is taken to end soon after that input.
bool FitToInterior(core::Interval& range, const core::Interval& bounds,
                   const core::Interior& interior, const core::Facts& facts) {
  if (range.end.AsConstant()) return false;
  const int64_t typical_end = interior.Sample(range.end);
  auto end = facts.Bounds(bounds.end).max;
  if (!end && interior.Sample(bounds.end) < typical_end / 4) end = interior.Sample(bounds.end);
  if (!end || *end + 1 >= typical_end) return false;
  range.end = *end + 1;
  return true;
}

// TVM puts a barrier between a write and a read of shared memory later, and a call may be one or
// lower to one.
bool MayHoldBarrier(const tir::Stmt& code) {
  const auto is_shared = [](const auto& access) { return access.buffer().IsSharedByThreads(); };
  const std::vector<tir::Load> loads = tir::Collect<tir::Load>(code);
  const std::vector<tir::Store> stores = tir::Collect<tir::Store>(code);
  const std::vector<tir::Call> calls = tir::Collect<tir::Call>(code);
  const std::vector<tir::Buffer> buffers = tir::Collect<tir::Buffer>(code);
  return std::any_of(buffers.begin(), buffers.end(), std::mem_fn(&tir::Buffer::IsSpreadOverWarp)) ||
         (std::any_of(loads.begin(), loads.end(), is_shared) &&
          std::any_of(stores.begin(), stores.end(), is_shared)) ||
         std::any_of(calls.begin(), calls.end(), std::mem_fn(&tir::Call::MayWriteState));
}

}  // namespace

bool IsBetweenBarriers(const tir::Stmt& code) {
  const tir::Kind kind = code.kind();
  // The others may define what later statements use.
  const bool is_whole = kind == tir::Kind::kFor || kind == tir::Kind::kRealize ||
                        kind == tir::Kind::kIf || kind == tir::Kind::kStore;
  return is_whole && !MayHoldBarrier(code);
}

std::optional<tir::Stmt> SimplerWhere(const core::Cond& test, const tir::Stmt& code,
                                      const Scope& scope, Translator& translator) {
  tir::Stmt resolved = Resolver(translator, scope.facts.With(test))(code);
  // The resolver also respells code that `test` has no bearing on.
  if (tir::StructurallyEqual(resolved, Resolver(translator, scope.facts)(code)))
    return std::nullopt;
  return resolved;
}

CutForm FormOf(const tir::For& loop, const LoopCut& cut) {
  if (!cut.ranges || !cut.coordinates.IsTrue()) return CutForm::kTestEachIteration;
  const tir::LoopKind kind = loop.loop_kind();
  if (kind == tir::LoopKind::kParallel || kind == tir::LoopKind::kThreadBinding)
    return CutForm::kBranchOnPart;
  const std::vector<core::Part>& parts = cut.ranges->parts;
  const auto is_fixed = [](const core::Part& part) {
    return part.range.Extent().AsConstant().has_value();
  };
  const bool can_split =
      kind == tir::LoopKind::kSerial || std::all_of(parts.begin(), parts.end(), is_fixed);
  return can_split ? CutForm::kRanges : CutForm::kTestWholeLoop;
}

LoopContext LoopJudge::Enter(const tir::For& loop, const core::Iterator& iterator,
                             LoopContext context) const {
  context.scope = context.scope.Inside(iterator);
  const int64_t trips =
      std::clamp<int64_t>(nest_->interior().Sample(iterator.range.Extent()), 1, kPlenty);
  context.entries = std::min(context.entries * trips, kPlenty);
  context.on_gpu |= loop.loop_kind() == tir::LoopKind::kThreadBinding;
  if (IsThreadIndex(loop)) context.thread_indices.push_back(iterator.symbol);
  return context;
}

LoopCut LoopJudge::CutOf(const tir::For& loop, const LoopContext& context) const {
  if (roles_.IsChunks(loop)) return {std::nullopt, core::Cond()};
  LoopCut cut = nest_->CutOf(loop, context.scope);
  const Policy policy = PolicyOf(loop).value_or(Policy::kAuto);
  const bool may_be_cut = policy == Policy::kAuto ? !context.in_edge : policy != Policy::kNever;
  if (!cut.ranges || !may_be_cut || roles_.IsRow(loop) ||
      FormOf(loop, cut) > CutForm::kBranchOnPart)
    return cut;
  std::set<core::SymbolId> uniform = context.scope.symbols;
  for (const core::SymbolId thread : context.thread_indices) uniform.erase(thread);
  const core::Interior& interior = nest_->interior();
  const core::Nest nest = SurveyCode(loop, {}, *translator_).nest;
  const std::vector<core::Expr> seams =
      core::FindSeams(nest, interior, context.scope.facts, uniform);
  if (seams.empty()) return cut;
  const std::vector<core::Part> parts = core::SplitAtSeams(
      cut.ranges->parts, seams, nest.iterators.front().symbol, interior, context.scope.facts);
  const LoopCut finer{core::Cut{parts, cut.ranges->interior}, cut.coordinates, true};
  return parts.size() <= MostPieces(loop, context) && FormOf(loop, finer) == FormOf(loop, cut)
             ? finer
             : cut;
}

bool LoopJudge::Diverges(const tir::For& loop, const LoopCut& cut,
                         const LoopContext& context) const {
  core::Cond tests = cut.coordinates;
  if (cut.ranges)
    tests = tests &&
            cut.ranges->interior.Contains(core::Expr::Symbol(translator_->SymbolOf(loop.var())));
  const auto is_tested = [&tests](core::SymbolId thread) { return tests.DependsOn(thread); };
  return IsThreadIndex(loop) ||
         std::any_of(context.thread_indices.begin(), context.thread_indices.end(), is_tested);
}

std::optional<std::string> LoopJudge::Obstacle(const tir::For& loop, const LoopCut& cut,
                                               const LoopContext& context) const {
  if (!translator_->LiftLoop(loop)) return "it has a step, or bounds that depend on data";
  if (!cut.Exists()) return "no boundary condition depends on it in a way that a cut can settle";
  if (!WouldEncloseBarrier(loop, cut, context)) return std::nullopt;
  if (GainsBetweenBarriers(loop, cut.InInterior(), context.scope)) return std::nullopt;
  return "a barrier could end up under a condition";
}

bool LoopJudge::GainsBetweenBarriers(const tir::Stmt& code, const core::Cond& interior,
                                     Scope scope) const {
  if (IsBetweenBarriers(code)) {
    const core::Cond test = core::Simplify(interior, scope.facts);
    return SimplerWhere(test, code, scope, *translator_).has_value();
  }
  if (const auto loop = code.As<tir::For>()) {
    if (const auto iterator = translator_->LiftLoop(*loop)) scope = scope.Inside(*iterator);
  }
  bool gains = false;
  tir::ForEachChild(code, [&](const tir::Node& child) {
    if (gains || tir::IsExpr(child)) return;
    gains = GainsBetweenBarriers(child.To<tir::Stmt>(), interior,
                                 scope.Assuming(translator_->GuardOf(code, child)));
  });
  return gains;
}

// TVM refuses a barrier under any branch, even one that all threads take alike.
bool LoopJudge::WouldEncloseBarrier(const tir::For& loop, const LoopCut& cut,
                                    const LoopContext& context) const {
  const bool on_gpu = context.on_gpu || loop.loop_kind() == tir::LoopKind::kThreadBinding;
  return on_gpu && (Diverges(loop, cut, context) || FormOf(loop, cut) != CutForm::kRanges) &&
         MayHoldBarrier(loop);
}

LoopDecision LoopJudge::Decide(const tir::For& loop, const LoopCut& cut,
                               const LoopContext& context) const {
  const Policy policy = PolicyOf(loop).value_or(Policy::kAuto);
  const auto decide = [&](bool is_cut, const std::string& reason) {
    return LoopDecision{loop.var().name(), policy, is_cut, reason};
  };
  if (policy == Policy::kNever) return decide(false, "its policy says so");
  if (const auto obstacle = Obstacle(loop, cut, context)) return decide(false, *obstacle);
  if (policy == Policy::kWherePossible && context.copies * 3 > core::kMaxPieces) {
    return decide(false, "the nest has as many bodies as it may");
  }
  if (core::CutsInsideEdges(policy)) return decide(true, "its policy says so");
  if (roles_.IsRow(loop)) return decide(true, "its edges become vectors of their own");
  if (context.in_edge) return decide(false, "it lies in an edge of an outer loop");
  if (Diverges(loop, cut, context)) return decide(false, "the threads of a warp would diverge");
  if (context.on_gpu && IsReduction(loop))
    return decide(false, "it is a thread's reduction window");
  const bool on_cpu = !context.on_gpu && loop.loop_kind() != tir::LoopKind::kThreadBinding;
  if (on_cpu && cut.ranges && !IsReduction(loop) && IsHinted(loop, context, *translator_))
    return decide(true, "a condition on it is marked likely");
  const core::Verdict verdict = Weigh(loop, cut, context);
  return decide(verdict.cut, verdict.reason);
}

core::Verdict LoopJudge::Weigh(const tir::For& loop, const LoopCut& cut,
                               const LoopContext& context) const {
  const core::Interior& interior = nest_->interior();
  core::Nest nest = SurveyCode(loop, {}, *translator_).nest;
  // A length that is only a guess is no ground to call the loop brief.
  const bool is_guessed = cut.ranges && !cut.has_seams &&
                          FitToInterior(nest.iterators.front().range, cut.ranges->interior,
                                        interior, context.scope.facts);
  const int64_t entries = is_guessed ? kPlenty : context.entries;
  const std::vector<tir::For> inner = tir::LoopsUnder(loop.body());
  core::LoopToJudge judged{
      &nest, context.scope.facts, cut.InInterior(), core::Cond(), 0, entries, false, {}};
  if (!cut.coordinates.IsTrue() && inner.empty())
    return {false, "its test would run for every element"};

  const core::Part* part = cut.ranges ? cut.ranges->Find(core::Side::kInterior) : nullptr;
  const core::Interval& range = nest.iterators.front().range;
  if (part != nullptr || !cut.ranges)
    judged.interior_trips = interior.Sample((part != nullptr ? part->range : range).Extent());
  if (loop.loop_kind() == tir::LoopKind::kThreadBinding) {
    if (!interior.Holds(cut.coordinates)) judged.interior_trips = 0;
    return core::JudgeBlockCut(judged.interior_trips, interior.Sample(range.Extent()));
  }

  // Inner loops that stay whole keep their logic whatever this loop does.
  const core::Cond inner_interior =
      nest_->InnerInterior(loop, judged.own_interior, context.scope.facts);
  judged.edges_stay_fast = true;
  for (const core::Cond& constraint : inner_interior.Conjuncts()) {
    bool settled = false;
    bool settled_in_edges = false;
    for (const tir::For& other : inner) {
      const Policy policy = PolicyOf(other).value_or(Policy::kAuto);
      if (policy == Policy::kNever || !constraint.DependsOn(translator_->SymbolOf(other.var())))
        continue;
      settled = true;
      settled_in_edges |= core::CutsInsideEdges(policy) || roles_.IsRow(other);
    }
    if (settled) judged.inner_interior = judged.inner_interior && constraint;
    judged.edges_stay_fast &= settled_in_edges || !settled;
  }
  for (size_t i = 0; cut.has_seams && cut.ranges && i < cut.ranges->parts.size(); ++i) {
    const core::Part& other = cut.ranges->parts[i];
    if (other.side != core::Side::kInterior)
      judged.other_work.push_back({other.holds, interior.Sample(other.range.Extent())});
  }
  return core::JudgeCut(judged, interior, machine_);
}

void LoopJudge::RefuseIdleAlways(const tir::For& outermost, const Scope& scope,
                                 const std::string& block) const {
  const std::vector<tir::For> loops = tir::LoopsUnder(outermost);
  const auto insists = [](const tir::For& loop) { return PolicyOf(loop) == Policy::kAlways; };
  if (std::none_of(loops.begin(), loops.end(), insists)) return;

  std::optional<std::pair<tir::For, std::string>> idle;
  std::vector<tir::For> cuttable;
  const std::function<void(const tir::Node&, LoopContext)> visit = [&](const tir::Node& node,
                                                                       LoopContext context) {
    if (const auto loop = node.As<tir::For>()) {
      LoopCut cut = nest_->CutOf(*loop, context.scope);
      if (!cut.Exists() && insists(*loop))
        cut = LoopNest(*loop, context.scope, *translator_).CutOf(*loop, context.scope);
      const auto obstacle = Obstacle(*loop, cut, context);
      if (!obstacle) cuttable.push_back(*loop);
      if (obstacle && insists(*loop) && !idle) idle = {*loop, *obstacle};
      if (const auto iterator = translator_->LiftLoop(*loop))
        context = Enter(*loop, *iterator, context);
    }
    tir::ForEachChild(node, [&](const tir::Node& child) {
      if (!tir::IsExpr(child)) visit(child, context);
      if (const auto bind = child.As<tir::Bind>())
        context.scope.symbols.insert(translator_->SymbolOf(bind->var()));
    });
  };
  visit(outermost, LoopContext(scope));
  if (idle) throw AlwaysRefusal(idle->first, block, idle->second, cuttable);
}

}  // namespace padsched
