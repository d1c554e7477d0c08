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

// A correlation with this many terms, for each of its shifts and in all, is no stencil.
constexpr int64_t kLeastTermsPerShift = 16;
constexpr int64_t kLeastCorrelatedTerms = 1024;

bool Moves(const std::optional<core::Expr>& index, const core::Iterator& axis) {
  return index && index->DependsOn(axis.symbol);
}

// The longer, reduced axis that `shift` is added to in some index.
std::optional<size_t> ShiftedAxis(const BlockAnalysis& stage, size_t shift) {
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  const auto count = stage.axes[shift].range.Extent().AsConstant();
  for (size_t axis = 0; count && iterators[shift].IsSpatial() && axis < iterators.size(); ++axis) {
    const auto has_both = [&](const auto& index) {
      return Moves(index, stage.axes[shift]) && Moves(index, stage.axes[axis]);
    };
    const auto adds = [&](const core::Access& load) {
      return std::any_of(load.indices.begin(), load.indices.end(), has_both);
    };
    const std::vector<core::Access>& accesses = stage.survey.nest.accesses;
    if (!iterators[axis].IsSpatial() &&
        stage.axes[axis].range.Extent().AsConstant().value_or(INT64_MAX) > *count &&
        std::any_of(accesses.begin(), accesses.end(), adds))
      return axis;
  }
  return std::nullopt;
}

// Puts `shifts` before the first axis that they shift, if they are few beside the terms.
std::optional<AxisOrder> WithShifts(AxisOrder order, const std::vector<size_t>& shifts,
                                    const BlockAnalysis& stage) {
  auto place = order.end();
  core::Expr count = 1;
  for (const size_t shift : shifts) {
    const auto shifted = ShiftedAxis(stage, shift);
    if (!shifted) return std::nullopt;
    place = std::min(place, std::find(order.begin(), order.end(), shifted));
    count = count * stage.axes[shift].range.Extent();
  }
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  core::Expr all = 1;
  for (size_t axis = 0; axis < iterators.size(); ++axis)
    all = all * (iterators[axis].IsSpatial() ? 1 : stage.axes[axis].range.Extent());
  const int64_t terms = all.AsConstant().value_or(kLeastCorrelatedTerms);
  if (terms < kLeastCorrelatedTerms || terms / kLeastTermsPerShift < count.constant())
    return std::nullopt;
  order.insert(place, shifts.begin(), shifts.end());
  return order;
}

// Nothing unless each iterator moves the load or is a shift, and no index has two of them.
std::optional<AxisOrder> OrderInMemory(const core::Access& load, const BlockAnalysis& stage) {
  AxisOrder order(load.indices.size());
  std::vector<size_t> shifts;
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (stage.axes[axis].range.Extent() == 1) continue;
    const auto moves = [&](const auto& index) { return Moves(index, stage.axes[axis]); };
    const auto place =
        load.indices.rend() - std::find_if(load.indices.rbegin(), load.indices.rend(), moves);
    if (place == 0) {
      shifts.push_back(axis);
      continue;
    }
    if (order[place - 1]) return std::nullopt;
    order[place - 1] = axis;
  }
  return shifts.empty() ? order : WithShifts(order, shifts, stage);
}

// Whether it is `added > so_far || isnan(added)`, or the same for a minimum.
bool KeepsExtremeOrNan(const tir::Expr& test, const Total& total) {
  const auto either = test.As<tir::Binary>();
  if (!either || either->kind() != tir::Kind::kOr) return false;
  const auto order = either->a().As<tir::Binary>();
  const auto nan = either->b().As<tir::Call>();
  if (!order || !nan || nan->short_name() != "isnan" ||
      (order->kind() != tir::Kind::kLess && order->kind() != tir::Kind::kGreater))
    return false;
  const tir::Expr widened = tir::Cast(tir::DataType::Float(32), total.added);
  const auto compares = [&order](const tir::Var& a, const tir::Var& b) {
    return order->a().SameAs(a) && order->b().SameAs(b);
  };
  return (compares(total.added, total.so_far) || compares(total.so_far, total.added)) &&
         (nan->arguments()[0].SameAs(total.added) ||
          tir::StructurallyEqual(nan->arguments()[0], widened));
}

// With no order yet.
std::optional<LongReduction> SplitUpdate(const PlainReduction& reduction) {
  const auto& [init, update] = reduction;
  const tir::Expr step = update.value();
  Total total{init.value(), tir::Var::Make("so_far", step.dtype()),
              tir::Var::Make("added", step.dtype()), step};
  if (const auto own = Accumulator(update)) {
    const auto both = step.To<tir::Binary>();
    if (!MayRepeatStart(step.kind(), total.start)) return std::nullopt;
    total.formula = tir::Binary::Make(step.kind(), total.so_far, total.added);
    return LongReduction{total, both.a().SameAs(*own) ? both.b() : both.a(), {}};
  }
  const auto choice = step.As<tir::Choice>();
  const tir::Load own = tir::Load::Make(update.buffer(), update.indices());
  if (!choice || !total.start.AsFloat() || !tir::StructurallyEqual(choice->if_false(), own) ||
      tir::Mentions(choice->if_true(), update.buffer()))
    return std::nullopt;
  const std::function<tir::Node(const tir::Node&)> named = [&](const tir::Node& node) -> tir::Node {
    if (tir::StructurallyEqual(node, own)) return total.so_far;
    if (tir::StructurallyEqual(node, choice->if_true())) return total.added;
    return tir::Load::Matches(node) ? node : tir::MapChildren(node, named);
  };
  const auto test = named(choice->condition()).To<tir::Expr>();
  if (!KeepsExtremeOrNan(test, total)) return std::nullopt;
  total.formula = tir::Choice::Make(test, total.added, total.so_far, /*lazy=*/false);
  return LongReduction{total, choice->if_true(), {}};
}

}  // namespace

tir::Expr Total::Combine(const tir::Expr& a, const tir::Expr& b) const {
  return tir::Replace(formula, {{so_far.id(), a}, {added.id(), b}});
}

std::optional<LongReduction> MatchLongReduction(const BlockAnalysis& stage) {
  const auto plain = MatchPlainReduction(stage);
  const auto reduction = plain ? SplitUpdate(*plain) : std::nullopt;
  if (!reduction) return std::nullopt;
  for (const core::Access& access : stage.survey.nest.accesses) {
    if (access.buffer == 0 || access.indices.empty()) continue;
    if (const auto order = OrderInMemory(access, stage))
      return LongReduction{reduction->total, reduction->term, *order};
  }
  return std::nullopt;
}

}  // namespace padsched
