#include "tir/schedule.h"

#include <tvm/ffi/container/map.h>

#include "tir/cached_flags.h"
#include "tir/walk.h"

namespace padsched::tir {

using detail::CallGlobal;
using detail::FromAny;

namespace {

using AnyMap = ffi::Map<ffi::Any, ffi::Any>;

std::string NameOf(const ffi::Any& global_var) {
  return detail::ReadField(FromAny<Node>(global_var), "name_hint").cast<std::string>();
}

std::map<std::string, Function> FunctionsOf(const ffi::Any& module) {
  std::map<std::string, Function> functions;
  for (const auto& entry : detail::ReadField(FromAny<Node>(module), "functions").cast<AnyMap>()) {
    if (const auto function = FromAny<Node>(entry.second).As<Function>())
      functions.emplace(NameOf(entry.first), *function);
  }
  return functions;
}

// A scope stays a stage pipeline when pieces write what one block did. TVM cannot show that for
// tiles or symbolic sizes, and would refuse to move or inline any block of the scope. So the flag
// stays, unless the schedule checks its flags after each step.
bool CanKeepFlags(const Node& state, const Block& cut, const Block& scope) {
  constexpr int kVerifyCachedFlags = 2;
  if ((detail::ReadField(state, "debug_mask").cast<int>() & kVerifyCachedFlags) != 0) return false;
  const std::vector<Stmt> nests = StatementsOf(scope.body());
  if (std::any_of(nests.begin(), nests.end(), [&cut](const Stmt& nest) {
        return Realize::Matches(nest) && nest.To<Realize>().block().SameAs(cut);
      })) {
    return false;
  }
  const ffi::Any sref = CallGlobal("s_tir.schedule.ScheduleStateGetSRef", state, scope);
  const auto flags = CallGlobal("s_tir.schedule.ScheduleStateGetCachedFlags", state, sref)
                         .cast<ffi::Array<ffi::Any>>();
  return FromAny<Expr>(flags.back()).IsTrue();
}

}  // namespace

std::map<std::string, Function> Schedule::Functions() const {
  return FunctionsOf(CallGlobal("s_tir.schedule.ScheduleGetMod", *this));
}

std::optional<std::string> Schedule::FunctionWorkedOn() const {
  const ffi::Any global_var = CallGlobal("s_tir.schedule.ScheduleGetFuncWorkingOn", *this);
  if (global_var == nullptr) return std::nullopt;
  return NameOf(global_var);
}

std::optional<Stmt> Schedule::Get(const Handle& handle) const {
  try {
    return FromAny<Stmt>(CallGlobal("s_tir.schedule.ScheduleGet", *this, handle));
  } catch (const TvmError&) {
    return std::nullopt;
  }
}

Schedule Schedule::Scratch() const {
  constexpr int64_t kAnySeed = -1;
  constexpr int kDetailedErrors = 0;
  const auto state = FromAny<Node>(CallGlobal("s_tir.schedule.ScheduleGetState", *this));
  auto scratch =
      FromAny<Schedule>(CallGlobal("s_tir.schedule.TracedSchedule", detail::ReadField(state, "mod"),
                                   kAnySeed, detail::ReadField(state, "debug_mask"),
                                   kDetailedErrors, detail::ReadField(state, "enable_check")));
  if (const auto name = FunctionWorkedOn())
    CallGlobal("s_tir.schedule.ScheduleWorkOn", scratch, *name);
  return scratch;
}

Handle Schedule::GetBlock(const std::string& name, const std::string& function) const {
  return FromAny<Handle>(CallGlobal("s_tir.schedule.ScheduleGetSBlock", *this, name, function));
}

void Schedule::Unannotate(const Handle& handle, const std::string& key) const {
  CallGlobal("s_tir.schedule.ScheduleUnannotate", *this, handle, key);
}

void Schedule::ReplaceRoot(const Function& function, const Block& root,
                           const std::vector<std::pair<Block, Block>>& kept) const {
  const CachedFlagUpdater update_flags;  // Fails here if it must, before anything changes.
  const auto state = FromAny<Node>(CallGlobal("s_tir.schedule.ScheduleGetState", *this));
  const auto realize = function.body().To<Realize>();
  AnyMap reuse;
  for (const auto& [before, after] : kept) reuse.Set(before.object(), after.object());
  const ffi::Any sref = CallGlobal("s_tir.schedule.ScheduleStateGetSRef", state, realize.block());
  const bool keeps_flags = CanKeepFlags(state, kept.at(0).first, kept.at(1).first);
  CallGlobal("s_tir.schedule.ScheduleStateReplace", state, sref, root, reuse);
  // The update treats a block that it starts from as a root, so it starts from the real one, from
  // loops, or from a piece's scope, which binds nothing.
  if (!keeps_flags) return update_flags(state, realize.WithBlock(root));
  const std::vector<Stmt> old = StatementsOf(kept.at(1).first.body());
  for (const Stmt& nest : StatementsOf(kept.at(1).second.body())) {
    const auto block = nest.As<Realize>();
    const bool is_new_scope = block && block->bindings().empty() && !Contains(old, nest);
    if (!block || is_new_scope) update_flags(state, nest);
  }
}

void Schedule::ReplaceBuffers(const std::string& name, const Function& after) const {
  const auto state = FromAny<Node>(CallGlobal("s_tir.schedule.ScheduleGetState", *this));
  const Function before = Functions().at(name);
  if (before.SameAs(after)) return;
  const std::vector<std::vector<Stmt>> old_paths = BlockPaths(before.body());
  const std::vector<std::vector<Stmt>> new_paths = BlockPaths(after.body());
  const auto block_at = [](const std::vector<Stmt>& path) {
    return path.back().To<Realize>().block();
  };
  AnyMap reuse;
  for (size_t i = 0; i < old_paths.size(); ++i)
    reuse.Set(block_at(old_paths[i]).object(), block_at(new_paths.at(i)).object());
  const ffi::Any sref =
      CallGlobal("s_tir.schedule.ScheduleStateGetSRef", state, block_at(old_paths[0]));
  // This leaves the schedule a module of its own, which may then be changed in place.
  CallGlobal("s_tir.schedule.ScheduleStateReplace", state, sref, block_at(new_paths[0]), reuse);
  const ffi::Any module = detail::ReadField(state, "mod");
  CallGlobal("ir.Module_UpdateFunction", module, CallGlobal("ir.Module_GetGlobalVar", module, name),
             after);
}

void CheckSchedulable(const Function& function) {
  CallGlobal("s_tir.schedule.ScheduleState", CallGlobal("ir.Module_FromExpr", function, AnyMap()),
             0, true);
}

bool CoversDomainOnce(const std::vector<For>& loops, const Realize& realize) {
  constexpr int64_t kBijective = 0;
  AnyMap ranges;
  for (const For& loop : loops)
    ranges.Set(loop.var().object(), Range::Make(loop.min(), loop.extent()).object());
  const auto map = FromAny<Node>(CallGlobal("sym.DetectIterMap", realize.bindings(), ranges,
                                            realize.predicate(), kBijective, true, nullptr));
  const std::vector<Node> sums = detail::ListField<Node>(map, "indices");
  const std::vector<IterVar> iterators = realize.block().iterators();
  const ffi::Any analyzer = CallGlobal("sym.Analyzer");
  const auto equal = [&analyzer](const Expr& a, const Expr& b) {
    return CallGlobal("sym.AnalyzerCanProveEqual", analyzer, a, Cast(a.dtype(), b)).cast<bool>();
  };
  const auto covers = [&equal](const Node& sum, const IterVar& iterator) {
    const Range domain = iterator.domain();
    const std::vector<Node> parts = detail::ListField<Node>(sum, "args");
    if (!equal(detail::Field<Expr>(sum, "base"), domain.min())) return false;
    if (parts.size() != 1) return parts.empty() && domain.extent().AsInt() == 1;
    return detail::Field<Expr>(parts[0], "scale").AsInt() == 1 &&
           equal(detail::Field<Expr>(parts[0], "extent"), domain.extent());
  };
  return std::equal(sums.begin(), sums.end(), iterators.begin(), iterators.end(), covers);
}

Function PlanAllocations(const Function& function) {
  ffi::Any module = CallGlobal("ir.Module_FromExpr", function, AnyMap());
  for (const ffi::Any& pass : {CallGlobal("s_tir.transform.CanonicalizeLoop"),
                               CallGlobal("s_tir.transform.LowerCrossThreadReduction"),
                               CallGlobal("s_tir.transform.LowerInitBlock"),
                               CallGlobal("s_tir.transform.PlanAndUpdateBufferAllocationLocation"),
                               CallGlobal("s_tir.transform.ConvertBlocksToOpaque"),
                               CallGlobal("s_tir.transform.LiftThreadBinding"),
                               CallGlobal("s_tir.transform.ManifestSharedMemoryLocalStage"),
                               CallGlobal("s_tir.transform.CompactBufferAllocation", true)}) {
    module = CallGlobal("transform.RunPass", pass, module);
  }
  return FunctionsOf(module).begin()->second;
}

}  // namespace padsched::tir
