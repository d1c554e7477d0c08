#include "analysis/data_types.h"

#include "lift/translator.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// As Relax spells the condition of a `where`. An int32 holds the same value.
bool OnlyWidens(const tir::Expr& expr) {
  if (expr.kind() != tir::Kind::kCast || !expr.dtype().IsIndex()) return false;
  const tir::DataType from = expr.To<tir::Unary>().operand().dtype();
  return from.IsBool() || from == tir::DataType::Int(32);
}

}  // namespace

std::set<std::string> DataTypesOf(const tir::Block& block) {
  std::set<std::string> types;
  // A local counter of a gradient is an index.
  const std::vector<tir::Var> locals = tir::DefinitionsUnder(block.body());
  for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(block.body())) {
    if (!tir::Contains(locals, buffer)) types.insert(buffer.element_type().WithLanes(1).Name());
  }
  Translator translator;
  tir::Walk(block.body(), [&](const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return true;
    if (tir::Load::Matches(node)) return false;
    const tir::DataType dtype = expr->dtype().WithLanes(1);
    const bool is_index = dtype.IsIndex() && tir::Collect<tir::Load>(node).empty();
    if ((dtype.IsInteger() || dtype.IsAnyFloat()) && !is_index && !OnlyWidens(*expr))
      types.insert(dtype.Name());
    return !translator.Lift(*expr) && !translator.MeaningOf(*expr).cond;
  });
  return types;
}

}  // namespace padsched
