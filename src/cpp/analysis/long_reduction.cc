#include "analysis/long_reduction.h"

#include <algorithm>

#include "analysis/window.h"
#include "tir/walk.h"

namespace padsched {
namespace {

bool MayRepeatStart(tir::Kind operation, const tir::Expr& start) {
  using tir::Kind;
  const auto whole = start.AsInt();
  const auto value = whole ? std::optional(static_cast<double>(*whole)) : start.AsFloat();
  if (operation == Kind::kAdd || operation == Kind::kBitwiseXor) return value == 0.0;
  if (operation == Kind::kMul) return value == 1.0;
  const bool is_idempotent = operation == Kind::kMin || operation == Kind::kMax ||
                             operation == Kind::kAnd || operation == Kind::kOr ||
                             operation == Kind::kBitwiseAnd || operation == Kind::kBitwiseOr;
  return is_idempotent && tir::Collect<tir::Var>(start).empty();
}

// Nothing unless each iterator moves the load, and no index has two of them.
std::optional<AxisOrder> OrderInMemory(const core::Access& load,
                                       const std::vector<core::Iterator>& axes) {
  AxisOrder order(load.indices.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].range.Extent() == 1) continue;
    const auto moves = [&](const auto& index) {
      return index && index->DependsOn(axes[axis].symbol);
    };
    const auto place =
        load.indices.rend() - std::find_if(load.indices.rbegin(), load.indices.rend(), moves);
    if (place == 0 || order[place - 1]) return std::nullopt;
    order[place - 1] = axis;
  }
  return order;
}

}  // namespace

std::optional<LongReduction> MatchLongReduction(const BlockAnalysis& stage) {
  const auto reduction = MatchPlainReduction(stage);
  if (!reduction) return std::nullopt;
  const auto& [init, step, total] = *reduction;
  if (!MayRepeatStart(step.kind(), init.value())) return std::nullopt;
  for (const core::Access& access : stage.survey.nest.accesses) {
    if (access.buffer == 0 || access.indices.empty()) continue;
    if (const auto order = OrderInMemory(access, stage.axes)) {
      return LongReduction{step.kind(), init.value(), step.a().SameAs(total) ? step.b() : step.a(),
                           *order};
    }
  }
  return std::nullopt;
}

}  // namespace padsched
