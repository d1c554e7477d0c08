#include "analysis/gathers.h"

#include <algorithm>
#include <set>

#include "lift/coordinates.h"
#include "tir/walk.h"

namespace padsched {
namespace {

bool IsAlwaysInBounds(const tir::Load& load, const BlockAnalysis& stage) {
  const std::vector<tir::Expr> shape = load.buffer().shape();
  const core::Facts facts = stage.facts.With(stage.InDomain());
  for (size_t i = 0; i < shape.size(); ++i) {
    const auto index = stage.translator->Lift(load.indices()[i]);
    const auto size = stage.translator->Lift(shape[i]);
    if (!index || !size || core::MayDivideByZero(*index, core::Facts()) ||
        !facts.Proves(core::Interval{0, *size}.Contains(*index)))
      return false;
  }
  return true;
}

std::vector<tir::Expr> LoadedIntegers(const tir::Expr& index) {
  std::vector<tir::Expr> found;
  tir::Walk(index, [&found](const tir::Node& node) {
    const bool is_cast = node.kind() == tir::Kind::kCast;
    const auto load = (is_cast ? node.To<tir::Unary>().operand() : node).As<tir::Load>();
    if (load) found.push_back(node.To<tir::Expr>());
    return !load;
  });
  return found;
}

}  // namespace

std::vector<size_t> AxesIn(const tir::Node& code, const BlockAnalysis& stage) {
  const std::vector<tir::Var> used = tir::Collect<tir::Var>(code);
  std::vector<size_t> axes;
  for (size_t i = 0; i < stage.axes.size(); ++i) {
    if (tir::Contains(used, stage.translator->VarOf(stage.axes[i].symbol))) axes.push_back(i);
  }
  return axes;
}

bool IsOfOneCoordinate(const tir::Expr& expr, const BlockAnalysis& stage) {
  return RoundsDown(expr) && tir::Collect<tir::Load>(expr).empty() &&
         AxesIn(expr, stage).size() == 1;
}

std::vector<size_t> ResizedAxes(const BlockAnalysis& stage) {
  std::set<size_t> axes;
  std::vector<tir::Load> taps;
  for (const tir::Load& load : tir::Collect<tir::Load>(stage.body)) {
    for (const tir::Expr& index : load.indices()) {
      if (!IsOfOneCoordinate(index, stage)) continue;
      axes.insert(AxesIn(index, stage)[0]);
      taps.push_back(load);
    }
  }
  const auto is_another = [&taps](const tir::Load& tap) {
    return tap.buffer().SameAs(taps[0].buffer()) && !tir::StructurallyEqual(tap, taps[0]);
  };
  if (std::none_of(taps.begin(), taps.end(), is_another)) return {};
  return {axes.begin(), axes.end()};
}

std::vector<tir::Expr> LoadedShifts(const BlockAnalysis& stage) {
  std::vector<tir::Expr> shifts;
  for (const tir::Load& load : tir::Collect<tir::Load>(stage.body)) {
    for (const tir::Expr& index : load.indices()) {
      if (index.kind() != tir::Kind::kFloorMod) continue;
      const std::vector<size_t> moved = AxesIn(index, stage);
      for (const tir::Expr& shift : LoadedIntegers(index)) {
        const std::vector<size_t> own = AxesIn(shift, stage);
        const bool is_outer = !moved.empty() && (own.empty() || own.back() < moved.back());
        if (!is_outer || !shift.dtype().IsIndex() ||
            !IsAlwaysInBounds(tir::Collect<tir::Load>(shift)[0], stage))
          return {};
        shifts.push_back(shift);
      }
    }
  }
  return shifts;
}

}  // namespace padsched
