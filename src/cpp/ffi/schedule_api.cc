// The calls on a schedule that the public header declares. Python reaches the same functions.
#include <padsched/padsched.h>

#include <algorithm>
#include <array>

#include "decompose/plan.h"
#include "ffi/boundary.h"
#include "primitives/lookup.h"
#include "primitives/policies.h"
#include "tir/trace.h"

namespace padsched {
namespace {

using tvm::ffi::Any;
using tvm::ffi::ObjectRef;
using OptionalLoop = tvm::ffi::Optional<ObjectRef>;

// A stored format. The trace records a cut as one of these annotations, set and at once removed:
// that of the earliest CutFormat that gives these pieces. Its value is the depth of the loop among
// the block's loops.
constexpr std::array kCutMarkers{"padsched.decompose_padding",
                                 "padsched.decompose_padding_in_tiles",
                                 "padsched.decompose_padding_exactly"};
static_assert(kCutMarkers.size() == static_cast<size_t>(CutFormat::kLatest));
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

struct CutResult {
  std::vector<std::string> edge_names;
  const char* marker;
};

// Leaves no trace. Without a schedule, it only checks.
CutResult Cut(const Any& schedule, const FoundBlock& found, int64_t depth,
              CutFormat format = CutFormat::kLatest) {
  const auto decompose = tvm::ffi::Function::GetGlobalRequired("padsched.decompose_padding");
  const auto [edge_names, earliest] =
      decompose(schedule, found.function_name, found.function.object(), found.block.object(),
                depth == kDefaultDepth ? Any() : Any(depth), format)
          .cast<std::tuple<std::vector<std::string>, CutFormat>>();
  return {edge_names, kCutMarkers.at(static_cast<size_t>(earliest) - 1)};
}

void ApplyWithCuts(const tir::Trace& trace, const tir::Schedule& schedule) {
  const auto cut = [&schedule](const tir::Handle& block, const std::string& key, int64_t depth) {
    const auto position = std::find(kCutMarkers.begin(), kCutMarkers.end(), key);
    Cut(schedule.object(), Find(schedule, block.object()), depth,
        static_cast<CutFormat>(position - kCutMarkers.begin() + 1));
  };
  trace.ApplyTo(schedule, {kCutMarkers.begin(), kCutMarkers.end()}, cut);
}

}  // namespace

Pieces DecomposePadding(const ObjectRef& schedule, const Any& block, const OptionalLoop& loop) {
  const tir::Schedule live = AsSchedule(schedule);
  const FoundBlock found = Find(live, block);
  const int64_t depth = DepthOrDefault(FindLoop(live, loop), found);
  const auto [edge_names, marker] = Cut(schedule, found, depth);
  const tir::Handle interior = HandleOf(live, AsBlock(block), found);
  live.Annotate(interior, marker, depth);
  live.Unannotate(interior, marker);
  Pieces pieces{interior.object(), {}};
  for (const std::string& name : edge_names)
    pieces.edges.push_back(live.GetBlock(name, found.function_name).object());
  return pieces;
}

bool CanDecomposePadding(const ObjectRef& schedule, const Any& block, const OptionalLoop& loop) {
  const tir::Schedule live = AsSchedule(schedule);
  const FoundBlock found = Find(live, block);
  const std::optional<tir::For> statement = FindLoop(live, loop);
  try {
    Cut({}, found, DepthOrDefault(statement, found));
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
