#include "tir/schedule.h"

#include <tvm/ffi/container/map.h>

#include "tir/cached_flags.h"

namespace padsched::tir {

using detail::CallGlobal;
using detail::FromAny;

namespace {

using AnyMap = ffi::Map<ffi::Any, ffi::Any>;

std::vector<Function> FunctionsOf(const Node& module) {
  std::vector<Function> functions;
  for (const auto& entry : detail::ReadField(module, "functions").cast<AnyMap>()) {
    if (const auto function = FromAny<Node>(entry.second).As<Function>())
      functions.push_back(*function);
  }
  return functions;
}

}  // namespace

void Schedule::ReplaceRoot(const Function& function, const Block& root,
                           const std::vector<std::pair<Block, Block>>& kept) const {
  const CachedFlagUpdater update_flags;  // Fails here if it must, before anything changes.
  const auto state = FromAny<Node>(CallGlobal("s_tir.schedule.ScheduleGetState", *this));
  const auto realize = function.body().To<Realize>();
  AnyMap reuse;
  for (const auto& [before, after] : kept) reuse.Set(before.object(), after.object());
  const ffi::Any sref = CallGlobal("s_tir.schedule.ScheduleStateGetSRef", state, realize.block());
  CallGlobal("s_tir.schedule.ScheduleStateReplace", state, sref, root, reuse);
  // The update treats the block it starts from as a root, so it starts from the real one.
  update_flags(state, realize.WithBlock(root));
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
  return FunctionsOf(FromAny<Node>(module)).at(0);
}

}  // namespace padsched::tir
