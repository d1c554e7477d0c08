#include "analysis/data_types.h"

#include "lift/translator.h"
#include "tir/walk.h"

namespace padsched {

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
    if ((dtype.IsInteger() || dtype.IsAnyFloat()) && !is_index) types.insert(dtype.Name());
    return !translator.Lift(*expr) && !translator.MeaningOf(*expr).cond;
  });
  return types;
}

}  // namespace padsched
