// Loops are visited from the outside in. A loop that is cut becomes one copy for each part of its
// range, each resolved under what holds in that part, and its inner loops are visited in each copy:
//
//   for x in range(n): y[x] = a[max(x - 1, 0)]   ->   for x in range(0, min(1, n)): y[x] = a[0]
//                                                     for x in range(min(1, n), n): y[x] = a[x - 1]
//
// An edge is split again at its seams, such as those of a concatenation: see core/seams.cc.
// Loops that cannot be split into ranges get a branch instead: see CutForm.
//
// It gives up on nests with `while`, `break`, `continue`, `return`, attribute statements or
// software pipelining, and on any cut that could put a GPU barrier under a condition.
#include "partition/partition.h"

#include <algorithm>

#include "core/checked.h"
#include "lift/directives.h"
#include "lift/refusal.h"
#include "lift/resolver.h"
#include "tir/schedule.h"
#include "workarounds/allocations.h"
#include "workarounds/exact_values.h"
#include "workarounds/pinned_divisions.h"

namespace padsched {
namespace {

using tir::Kind;
using tir::LoopKind;

struct Emitted {
  tir::Stmt code;
  int bodies = 1;
};

class NestPartitioner {
 public:
  NestPartitioner(const tir::For& nest, const Scope& scope, const core::Machine& machine,
                  Translator& translator, NestReport& report, const LoopRoles& roles)
      : translator_(&translator),
        nest_(nest, scope, translator),
        judge_(nest_, machine, roles, translator),
        report_(&report) {}

  Emitted Run(const tir::For& nest, const Scope& scope) {
    judge_.RefuseIdleAlways(nest, scope, report_->block);
    return CutLoop(nest, LoopContext(scope));
  }

  Emitted Visit(const tir::Stmt& stmt, const LoopContext& context) {
    if (!context.postponed.IsTrue() && IsBetweenBarriers(stmt))
      return CutBetweenBarriers(stmt, context);
    if (const auto loop = stmt.As<tir::For>()) return VisitLoop(*loop, context);
    LoopContext inner = context;
    int bodies = 1;
    const tir::Node rebuilt = tir::Rebuild(stmt, [&](const tir::Node& child) -> tir::Node {
      if (tir::IsExpr(child)) return child;
      LoopContext here = inner;
      here.scope = inner.scope.Assuming(translator_->GuardOf(stmt, child));
      const Emitted emitted = Visit(child.To<tir::Stmt>(), here);
      bodies = std::max(bodies, emitted.bodies);
      if (const auto bind = child.As<tir::Bind>())
        inner.scope.symbols.insert(translator_->SymbolOf(bind->var()));
      return emitted.code;
    });
    return {rebuilt.To<tir::Stmt>(), bodies};
  }

  bool has_cut() const { return has_cut_; }

 private:
  // Other work has an interior of its own, and so has logic that the nest's does not reach.
  Emitted VisitLoop(const tir::For& loop, LoopContext context) {
    const bool is_unreached =
        PolicyOf(loop) == core::Policy::kAlways && !nest_.CutOf(loop, context.scope).Exists();
    if (!context.past_seam && !is_unreached) return CutLoop(loop, context);
    NestPartitioner own(loop, context.scope, judge_.machine(), *translator_, *report_,
                        judge_.roles());
    own.is_aside_ = is_aside_ || context.past_seam;
    context.past_seam = false;
    Emitted emitted = own.CutLoop(loop, context);
    has_cut_ |= own.has_cut_;
    return emitted;
  }

  Emitted CutLoop(const tir::For& loop, const LoopContext& context) {
    const LoopCut cut = judge_.CutOf(loop, context);
    const LoopDecision decision = judge_.Decide(loop, cut, context);
    if (!context.in_edge && !is_aside_ && (cut.Exists() || PolicyOf(loop)))
      report_->loops.push_back(decision);
    const auto iterator = translator_->LiftLoop(loop);
    if (judge_.roles().IsRow(loop)) {
      if (iterator && !context.in_edge && !is_aside_)
        ReportUnrolled(loop.body(), context.scope.Inside(*iterator));
      return {loop, decision.is_cut && cut.ranges ? static_cast<int>(cut.ranges->parts.size()) : 1};
    }
    if (!iterator) {
      const Emitted body = Visit(loop.body(), context);
      return {loop.WithBody(body.code), body.bodies};
    }
    LoopContext inside = judge_.Enter(loop, *iterator, context);
    if (!decision.is_cut) {
      const Emitted body = Visit(loop.body(), inside);
      return {loop.WithBody(body.code), body.bodies};
    }
    has_cut_ = true;
    if (core::CutsInsideEdges(decision.policy) || cut.has_seams)
      inside.copies *= cut.ranges ? static_cast<int>(cut.ranges->parts.size()) : 2;
    if (inside.copies > core::kMaxPieces) {
      throw Refusal("cannot partition the loops of block " + Quoted(report_->block) + ": their " +
                    "policies ask for more bodies than the limit of " +
                    std::to_string(core::kMaxPieces));
    }
    if (judge_.WouldEncloseBarrier(loop, cut, context)) {
      inside.postponed = inside.postponed && cut.InInterior();
      const Emitted body = Visit(loop.body(), inside);
      return {loop.WithBody(body.code), body.bodies};
    }
    const CutForm form = FormOf(loop, cut);
    if (!cut.ranges || form == CutForm::kTestEachIteration)
      return TestEachIteration(loop, cut, inside);
    if (form == CutForm::kBranchOnPart) return BranchOnPart(loop, cut, cut.ranges->parts, inside);
    if (form == CutForm::kTestWholeLoop)
      return TestWholeLoop(loop, cut.ranges->interior, iterator->range, inside);
    const std::vector<core::Part>& parts = cut.ranges->parts;
    const bool joins_edges = judge_.roles().joins_edges && decision.policy == core::Policy::kAuto &&
                             !cut.has_seams && parts.size() == 3 &&
                             !iterator->range.Extent().AsConstant();
    return joins_edges ? JoinEdges(loop, parts, inside) : SplitRange(loop, cut, parts, inside);
  }

  Emitted CutBetweenBarriers(const tir::Stmt& stmt, LoopContext context) {
    const core::Cond test =
        core::Simplify(std::exchange(context.postponed, core::Cond()), context.scope.facts);
    const auto resolved = SimplerWhere(test, stmt, context.scope, *translator_);
    if (!resolved) return Visit(stmt, context);
    LoopContext inside = context;
    inside.scope = context.scope.Assuming(test);
    context.in_edge = true;
    const Emitted interior = Visit(*resolved, inside);
    const Emitted rest = Visit(stmt, context);
    return {tir::If::Make(translator_->Emit(test), tir::Duplicate(interior.code), rest.code),
            interior.bodies + rest.bodies};
  }

  void ReportUnrolled(const tir::Stmt& row_body, const Scope& scope) {
    for (const tir::For& loop : tir::LoopsUnder(row_body)) {
      if (!nest_.CutOf(loop, scope).Exists()) continue;
      report_->loops.push_back({loop.var().name(), core::Policy::kAuto, true,
                                "it is short, and is unrolled into vectors"});
    }
  }

  // The loop's body as it runs where `holds`.
  Emitted Specialize(const tir::For& loop, const core::Cond& holds, bool is_interior,
                     LoopContext context) {
    context.scope = context.scope.Assuming(holds);
    context.in_edge |= !is_interior;
    return Visit(Resolver(*translator_, context.scope.facts)(loop.body()), context);
  }

  Emitted BodyOfPart(const tir::For& loop, const LoopCut& cut, const core::Part& part,
                     LoopContext context) {
    context.past_seam = cut.has_seams && part.side != core::Side::kInterior;
    if (context.past_seam) context.scope.around.iterators.back().range = part.range;
    return Specialize(loop, part.holds, cut.IsMajor(part, nest_.interior()), context);
  }

  Emitted SplitRange(const tir::For& loop, const LoopCut& cut, const std::vector<core::Part>& parts,
                     const LoopContext& context) {
    std::vector<tir::Stmt> copies;
    int bodies = 0;
    for (const core::Part& part : parts) {
      const Emitted body = BodyOfPart(loop, cut, part, context);
      if (tir::IsNoOp(body.code)) continue;
      const tir::DataType dtype = loop.var().dtype();
      tir::For copy = loop.WithRange(translator_->Emit(part.range.begin, dtype),
                                     translator_->Emit(part.range.Extent(), dtype));
      if (part.range.Extent() == 1) copy = copy.WithKind(LoopKind::kSerial);
      copies.push_back(tir::Duplicate(copy.WithBody(body.code)));
      bodies += body.bodies;
    }
    return {tir::Seq::Make(copies), bodies};
  }

  // The interior, and then a loop that runs one body for each of the two edges.
  Emitted JoinEdges(const tir::For& loop, const std::vector<core::Part>& parts,
                    const LoopContext& context) {
    const tir::DataType dtype = loop.var().dtype();
    const auto over = [&](const core::Expr& begin, const core::Expr& extent, const Emitted& body) {
      const tir::For ranged =
          loop.WithRange(translator_->Emit(begin, dtype), translator_->Emit(extent, dtype));
      return tir::Duplicate(ranged.WithBody(body.code));
    };
    const Emitted interior = Specialize(loop, parts[1].holds, true, context);
    const Emitted edge = Specialize(loop, core::Cond(), false, context);
    const tir::Var side = tir::Var::Make("side", dtype);
    const core::Cond is_first = core::Less(core::Expr::Symbol(translator_->SymbolOf(side)), 1);
    const core::Interval& before = parts[0].range;
    const core::Interval& after = parts[2].range;
    const tir::For edges = tir::For::Make(
        side, tir::IntConstant(dtype, 0), tir::IntConstant(dtype, 2), LoopKind::kSerial,
        over(core::Select(is_first, before.begin, after.begin),
             core::Select(is_first, before.Extent(), after.Extent()), edge));
    return {tir::Seq::Make({over(parts[1].range.begin, parts[1].range.Extent(), interior),
                            edges.WithAnnotations(edges.annotations().With(kEdgesKey, 1))}),
            interior.bodies + edge.bodies};
  }

  Emitted BranchOnPart(const tir::For& loop, const LoopCut& cut,
                       const std::vector<core::Part>& parts, const LoopContext& context) {
    std::optional<tir::Stmt> chain;
    int bodies = 0;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      const Emitted body = BodyOfPart(loop, cut, *part, context);
      const core::Cond before_next =
          core::Less(context.scope.around.iterators.back().Value(), part->range.end);
      const tir::Stmt copy = tir::Duplicate(body.code);
      chain = chain ? tir::If::Make(translator_->Emit(before_next), copy, chain) : copy;
      bodies += tir::IsNoOp(body.code) ? 0 : body.bodies;
    }
    return {loop.WithBody(chain.value_or(tir::NoOp())), bodies};
  }

  Emitted TestEachIteration(const tir::For& loop, const LoopCut& cut, const LoopContext& context) {
    const core::Cond test = core::Simplify(cut.InInterior(), context.scope.facts);
    const Emitted interior = Specialize(loop, test, true, context);
    const Emitted rest = Specialize(loop, core::Cond(), false, context);
    return {loop.WithBody(
                tir::If::Make(translator_->Emit(test), tir::Duplicate(interior.code), rest.code)),
            interior.bodies + rest.bodies};
  }

  Emitted TestWholeLoop(const tir::For& loop, const core::Interval& interior_range,
                        const core::Interval& range, const LoopContext& context) {
    const core::Cond test = core::GreaterEqual(range.begin, interior_range.begin) &&
                            core::GreaterEqual(interior_range.end, range.end);
    const Emitted interior = Specialize(loop, test, true, context);
    const Emitted rest = Specialize(loop, core::Cond(), false, context);
    return {tir::If::Make(translator_->Emit(core::Simplify(test, context.scope.facts)),
                          tir::Duplicate(loop.WithBody(interior.code)), loop.WithBody(rest.code)),
            interior.bodies + rest.bodies};
  }

  Translator* translator_;
  LoopNest nest_;
  LoopJudge judge_;
  NestReport* report_;
  bool has_cut_ = false;
  bool is_aside_ = false;  // The report follows the interior alone.
};

void CheckControlFlow(const tir::For& nest) {
  tir::Walk(nest, [](const tir::Node& node) {
    const Kind kind = node.kind();
    if (kind == Kind::kWhile || kind == Kind::kBreak || kind == Kind::kContinue ||
        kind == Kind::kReturn || kind == Kind::kAttr) {
      throw Refusal(
          kind == Kind::kAttr
              ? "the nest holds a cross-thread reduction, or some other attribute statement"
              : "the nest holds a " + node.type_name());
    }
    if (kind == Kind::kFor && node.To<tir::For>().IsPipelined())
      throw Refusal("the nest is software-pipelined");
    if (kind == Kind::kBlock && !node.To<tir::Block>().iterators().empty())
      throw Refusal("a block in the nest is not lowered");
    return !tir::IsExpr(node);
  });
}

// The last block that stores something, which is the consumer if producers are placed under it.
std::string LastBlockName(const tir::For& nest) {
  std::string name = "(none)";
  for (const auto& path : tir::BlockPaths(nest)) {
    const std::string own = path.back().To<tir::Realize>().block().name();
    if (!own.empty()) name = own;
  }
  return name;
}

// A nest that cannot be analysed stays as it is, unless one of its loops insists on a cut.
tir::Stmt LeaveWhole(const tir::For& nest, const std::string& reason, NestReport& report) {
  for (const tir::For& loop : tir::LoopsUnder(nest)) {
    const auto policy = PolicyOf(loop);
    if (policy == core::Policy::kAlways) throw AlwaysRefusal(loop, report.block, reason);
    if (policy) report.loops.push_back({loop.var().name(), *policy, false, reason});
  }
  return nest;
}

tir::Stmt CutNest(const tir::For& nest, Scope scope, const core::Machine& machine,
                  Translator& translator, NestReport& report, const LoopRoles& roles) {
  std::optional<tir::For> resolved;
  try {
    CheckControlFlow(nest);
    const tir::Stmt written = InlineIndexLets(nest, translator);
    scope.around.likely = LikelyConditions(written, translator);
    resolved = Resolver(translator, scope.facts)(written).As<tir::For>();
  } catch (const Refusal& refusal) {
    return LeaveWhole(nest, refusal.what(), report);
  }
  if (!resolved) return LeaveWhole(nest, "it never runs", report);
  NestPartitioner partitioner(*resolved, scope, machine, translator, report, roles);
  const Emitted emitted = partitioner.Run(*resolved, scope);
  report.bodies = emitted.bodies;
  return partitioner.has_cut() ? emitted.code : tir::Stmt(nest);
}

}  // namespace

tir::Stmt PartitionNest(const tir::For& nest, const Scope& scope, const core::Machine& machine,
                        Translator& translator, NestReport& report, const LoopRoles& roles) {
  try {
    return CutNest(nest, scope, machine, translator, report, roles);
  } catch (const core::Overflow& overflow) {
    report = {report.block, {}, 1};
    return LeaveWhole(nest, overflow.what(), report);
  }
}

tir::Function PartitionLoops(const tir::Function& written, const core::Machine& machine,
                             std::vector<NestReport>& reports) {
  const auto as_written = TryToPlan(MovePoliciesToLoops(written));
  tir::Function function = as_written ? written : WithWholeSymbolicBuffers(written);
  const tir::Function planned =
      as_written ? *as_written : tir::PlanAllocations(MovePoliciesToLoops(function));
  Translator translator;
  const Scope scope = Scope::AtTopOf(planned, translator);
  const std::function<tir::Node(const tir::Node&)> visit = [&](const tir::Node& node) -> tir::Node {
    // An attribute may launch threads that no loop shows.
    if (tir::IsExpr(node) || node.kind() == Kind::kAttr) return node;
    const auto nest = node.As<tir::For>();
    if (!nest) return tir::Rebuild(node, visit);
    NestReport report{LastBlockName(*nest), {}, 1};
    const tir::Stmt cut = PartitionNest(*nest, scope, machine, translator, report);
    if (!report.loops.empty()) reports.push_back(report);
    if (cut.SameAs(node)) return node;
    const tir::Stmt shifted = WithoutCancellingTerms(tir::WithZeroBasedLoops(cut), translator);
    return KeepValuesExact(PinDivisions(shifted));
  };
  const auto body = visit(planned.body()).To<tir::Stmt>();
  if (body.SameAs(planned.body())) return function;
  if (auto kept = KeepAllocationSizes(planned, function.WithBody(WithoutPolicies(body))))
    return *kept;
  const std::string reason = "TVM could not size the buffers of the cut function";
  for (NestReport& report : reports) {
    report.bodies = 1;
    for (LoopDecision& loop : report.loops) {
      if (loop.is_cut && core::CutsInsideEdges(loop.policy) && !IsTuned(function)) {
        throw Refusal("cannot partition loop " + Quoted(loop.loop) + " of block " +
                      Quoted(report.block) + ": its policy is ALWAYS, but " + reason);
      }
      loop = {loop.loop, loop.policy, false, reason};
    }
  }
  return function;
}

}  // namespace padsched
