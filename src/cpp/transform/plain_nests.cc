#include "transform/plain_nests.h"

#include <algorithm>
#include <functional>

#include "tir/walk.h"

namespace padsched {
namespace {

tir::Stmt OutOfScope(const tir::Stmt& nest) {
  const auto realize = nest.As<tir::Realize>();
  if (!realize) return nest;
  const tir::Block scope = realize->block();
  const bool only_encloses = scope.iterators().empty() && realize->predicate().IsTrue() &&
                             scope.allocations().empty() && scope.matches().empty() &&
                             scope.annotations().empty() && !scope.init();
  const bool is_nest = tir::For::Matches(scope.body()) && tir::BlockPaths(scope.body()).size() == 1;
  return only_encloses && is_nest ? scope.body() : nest;
}

tir::Stmt WithSpatialLoop(const tir::Stmt& nest) {
  const std::vector<std::vector<tir::Stmt>> paths = tir::BlockPaths(nest);
  if (paths.size() != 1 || !std::all_of(paths[0].begin(), paths[0].end() - 1, tir::For::Matches))
    return nest;
  const auto realize = paths[0].back().To<tir::Realize>();
  const tir::Block block = realize.block();
  std::vector<tir::IterVar> iterators = block.iterators();
  std::vector<tir::Expr> bindings = realize.bindings();
  const tir::Expr zero = tir::IntConstant(tir::DataType::Int(32), 0);
  const tir::Expr one = tir::IntConstant(tir::DataType::Int(32), 1);
  // TE gives a scalar that is no reduction an iterator, which nothing uses.
  const bool has_idle_iterator = paths[0].size() == 1 && iterators.size() == 1 &&
                                 !tir::Mentions(block.body(), iterators[0].var());
  if (has_idle_iterator) {
    iterators.clear();
    bindings.clear();
  }
  if (!tir::Store::Matches(block.body()) ||
      std::any_of(iterators.begin(), iterators.end(), std::mem_fn(&tir::IterVar::IsSpatial)))
    return nest;
  const tir::Var unit = tir::Var::Make("unit", zero.dtype());
  iterators.insert(iterators.begin(), tir::IterVar::Spatial(tir::Var::Make("v_unit", zero.dtype()),
                                                            tir::Range::Make(zero, one)));
  bindings.insert(bindings.begin(), unit);
  const tir::Realize placed =
      tir::Realize::Make(bindings, realize.predicate(), block.WithIterators(iterators));
  return tir::For::Make(unit, zero, one, tir::LoopKind::kSerial,
                        tir::ReplaceNodes(nest, {{realize.id(), placed}}).To<tir::Stmt>());
}

}  // namespace

tir::Function WithPlainNests(const tir::Function& function) {
  const auto root = function.body().To<tir::Realize>();
  if (!root.block().iterators().empty()) return function;
  tir::Replacements changed;
  for (const tir::Stmt& nest : tir::StatementsOf(root.block().body())) {
    const tir::Stmt plain = WithSpatialLoop(OutOfScope(nest));
    if (!plain.SameAs(nest)) changed.emplace(nest.id(), plain);
  }
  return changed.empty() ? function : function.WithBody(tir::Replace(function.body(), changed));
}

}  // namespace padsched
