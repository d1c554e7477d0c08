// The calls on a schedule that the public header declares. Python reaches the same functions.
#include <padsched/padsched.h>

#include "decompose/assemble.h"
#include "ffi/boundary.h"
#include "primitives/lookup.h"
#include "primitives/policies.h"
#include "tir/trace.h"
#include "transform/alignment.h"

namespace padsched {
namespace {

using tvm::ffi::Any;
using tvm::ffi::ObjectRef;
using OptionalLoop = tvm::ffi::Optional<ObjectRef>;

// A trace's record of a cut holds the depth of its loop among the block's loops, or this.
constexpr int64_t kDefaultDepth = -1;

[[noreturn]] void ThrowWrongType(const std::string& expected, const Any& value) {
  throw tir::TvmError("TypeError", "expected " + expected + ", got " + value.GetTypeKey(), "");
}

template <typename View, typename Test>
View Checked(const Any& value, const std::string& expected, const Test& is_right) {
  const auto object = value.as<ObjectRef>();
  if (!object || !object->defined() || !std::invoke(is_right, View(*object)))
    ThrowWrongType(expected, value);
  return View(*object);
}

tir::Schedule AsSchedule(const ObjectRef& schedule) {
  return Checked<tir::Schedule>(schedule, "a Schedule", tir::Schedule::Matches);
}

tir::Handle AsLoop(const ObjectRef& loop) {
  return Checked<tir::Handle>(loop, "a loop handle", &tir::Handle::IsLoop);
}

HandleOrName AsBlock(const Any& block) {
  if (const auto name = block.try_cast<std::string>()) return *name;
  return Checked<tir::Handle>(block, "a block handle or name", &tir::Handle::IsBlock);
}

PositionOrName AsAxis(const Any& axis) {
  if (const auto name = axis.try_cast<std::string>()) return *name;
  if (const auto position = axis.as<int64_t>()) return *position;
  ThrowWrongType("the position or name of an axis", axis);
}

core::Policy AsPolicy(Partition policy) {
  if (policy <= Partition::kAlways) return static_cast<core::Policy>(policy);
  throw tir::TvmError("ValueError",
                      "unknown partition policy " + std::to_string(static_cast<int>(policy)), "");
}

FoundBlock Find(const tir::Schedule& schedule, const Any& block) {
  return ReportingRefusals("", [&] { return FindBlock(schedule, AsBlock(block)); });
}

tir::Stmt Get(const tir::Schedule& schedule, const tir::Handle& handle) {
  return ReportingRefusals("", [&] { return StatementOf(schedule, handle); });
}

std::optional<tir::For> FindLoop(const tir::Schedule& schedule, const OptionalLoop& loop) {
  if (!loop.has_value()) return std::nullopt;
  return Get(schedule, AsLoop(loop.value())).To<tir::For>();
}

int64_t DepthOrDefault(const std::optional<tir::For>& loop, const FoundBlock& found) {
  return ReportingRefusals("cannot decompose block " + Quoted(found.block.name()) + ": ",
                           [&] { return loop ? DepthOf(*loop, found) : kDefaultDepth; });
}

// Changes nothing.
DecomposedFunction PiecesOf(const FoundBlock& found, int64_t depth, const PieceRules& rules = {}) {
  return OnBlock("decompose", found.function, found.block, [&](const BlockAnalysis& latest) {
    const BlockAnalysis analysis =
        rules.sees_periods ? latest : BlockAnalysis(latest.site, *latest.translator, false);
    const auto first_own = depth == kDefaultDepth ? std::nullopt : std::optional<size_t>(depth);
    if (first_own && *first_own >= analysis.site.Loops().size())
      throw Refusal("it has no loop at depth " + std::to_string(depth));
    return AssemblePieces(analysis, PlanDecomposition(analysis, first_own, rules));
  });
}

// Leaves no trace.
void InstallPieces(const tir::Schedule& schedule, const FoundBlock& found,
                   const DecomposedFunction& pieces) {
  ReportingRefusals("cannot decompose block " + Quoted(found.block.name()) + ": ", [&] {
    schedule.ReplaceRoot(found.function, pieces.root, pieces.kept_blocks);
    // LLVM vectorizes the interior, where the block as written may have taken any pointer.
    schedule.ReplaceBuffers(found.function_name,
                            WithUnalignedArguments(schedule.Functions().at(found.function_name)));
  });
}

void ApplyWithCuts(const tir::Trace& trace, const tir::Schedule& schedule) {
  const auto cut = [&schedule](const tir::Handle& block, const std::string& key, int64_t depth) {
    const FoundBlock found = Find(schedule, block.object());
    InstallPieces(schedule, found, PiecesOf(found, depth, RulesOfKey(key)));
  };
  trace.ApplyTo(schedule, TraceKeys(), cut);
}

}  // namespace

Pieces DecomposePadding(const ObjectRef& schedule, const Any& block, const OptionalLoop& loop) {
  const tir::Schedule live = AsSchedule(schedule);
  const FoundBlock found = Find(live, block);
  const int64_t depth = DepthOrDefault(FindLoop(live, loop), found);
  const DecomposedFunction cut = PiecesOf(found, depth);
  InstallPieces(live, found, cut);
  const tir::Handle interior = HandleOf(live, AsBlock(block), found);
  live.Annotate(interior, KeyOfCut(cut.traits), depth);
  live.Unannotate(interior, KeyOfCut(cut.traits));
  Pieces pieces{interior.object(), {}};
  for (const std::string& name : cut.edge_names)
    pieces.edges.push_back(live.GetBlock(name, found.function_name).object());
  return pieces;
}

bool CanDecomposePadding(const ObjectRef& schedule, const Any& block, const OptionalLoop& loop) {
  const tir::Schedule live = AsSchedule(schedule);
  const FoundBlock found = Find(live, block);
  const std::optional<tir::For> statement = FindLoop(live, loop);
  try {
    PiecesOf(found, DepthOrDefault(statement, found));
  } catch (const tir::TvmError& error) {
    if (error.kind() != "ScheduleError") throw;
    return false;
  }
  return true;
}

void SetPartition(const ObjectRef& schedule, const ObjectRef& loop, Partition policy) {
  ReportingRefusals("",
                    [&] { SetLoopPolicy(AsSchedule(schedule), AsLoop(loop), AsPolicy(policy)); });
}

void SetPartition(const ObjectRef& schedule, const Any& block, Partition policy, const Any& axis) {
  ReportingRefusals("", [&] {
    SetAxisPolicy(AsSchedule(schedule), AsBlock(block), AsAxis(axis), AsPolicy(policy));
  });
}

void Replay(const ObjectRef& trace, const ObjectRef& schedule) {
  const tir::Schedule live = AsSchedule(schedule);
  // A copy, since it may be the very trace that replaying appends to.
  const tir::Trace steps = Checked<tir::Trace>(trace, "a Trace", tir::Trace::Matches).Copy();
  steps.Check();
  ApplyWithCuts(steps, live.Scratch());  // So that a trace that does not fit changes nothing.
  ApplyWithCuts(steps, live);
}

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions()
      .def("padsched.statement_of", Get)
      .def("padsched.find_block",
           [](const tir::Schedule& schedule, const Any& block) {
             const FoundBlock found = Find(schedule, block);
             return std::tuple(found.function_name, found.function, found.block);
           })
      .def("padsched.decompose_and_record",
           [](const ObjectRef& schedule, const Any& block, const OptionalLoop& loop) {
             const Pieces pieces = DecomposePadding(schedule, block, loop);
             return std::tuple(pieces.interior, pieces.edges);
           })
      .def("padsched.can_decompose_padding", CanDecomposePadding)
      .def("padsched.set_loop_policy",
           [](const ObjectRef& schedule, const ObjectRef& loop, Partition policy) {
             SetPartition(schedule, loop, policy);
           })
      .def("padsched.set_axis_policy",
           [](const ObjectRef& schedule, const Any& block, Partition policy, const Any& axis) {
             SetPartition(schedule, block, policy, axis);
           })
      .def("padsched.check_trace", [](const tir::Trace& trace) { trace.Check(); })
      .def("padsched.replay", Replay);
}

}  // namespace padsched
