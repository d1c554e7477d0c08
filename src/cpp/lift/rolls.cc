#include "lift/rolls.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

core::Expr InTwoPieces(const core::Expr& index, const std::vector<core::Iterator>& axes,
                       const core::Facts& facts) {
  const auto remainder = index.AsAtom();
  if (!remainder || (*remainder)->op != core::Op::kFloorMod) return index;
  const core::Expr& size = (*remainder)->b;
  core::Expr shift;
  for (const core::Term& term : (*remainder)->a.terms()) {
    const auto moves = [&term](const auto& axis) { return term.atom->DependsOn(axis.symbol); };
    if (std::none_of(axes.begin(), axes.end(), moves))
      shift = shift + core::Expr(term.atom) * term.coefficient;
  }
  const core::Expr position = (*remainder)->a - shift;
  const std::set<core::SymbolId> shifts = shift.Symbols();
  const auto is_size = [&](core::SymbolId id) {
    return size.DependsOn(id) || std::any_of(axes.begin(), axes.end(), [id](const auto& axis) {
             return axis.range.end.DependsOn(id);
           });
  };
  if (position.AsConstant() || std::all_of(shifts.begin(), shifts.end(), is_size) ||
      !facts.Proves(core::Interval{0, size}.Contains(position)))
    return index;
  // The division may move out of the loop, and so to where the axis is empty.
  const core::Expr moved = position - core::FloorMod(-shift, core::Max(size, 1));
  return core::Select(core::Less(moved, 0), moved + size, moved);
}

}  // namespace

tir::Stmt WithRollsInTwoPieces(const tir::Stmt& code, const std::vector<core::Iterator>& axes,
                               const core::Facts& facts, Translator& translator) {
  const auto restate = [&](const tir::Node& node) -> tir::Node {
    if (node.kind() != tir::Kind::kFloorMod) return node;
    const auto expr = node.To<tir::Expr>();
    const auto index = translator.Lift(expr);
    if (!index) return node;
    const core::Expr pieces = InTwoPieces(*index, axes, facts);
    return pieces == *index ? node : translator.Emit(pieces, expr.dtype());
  };
  return tir::RewriteUpwards(code, restate).To<tir::Stmt>();
}

}  // namespace padsched
