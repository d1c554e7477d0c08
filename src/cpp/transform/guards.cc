#include "transform/guards.h"

#include "analysis/overlap.h"
#include "lift/directives.h"
#include "tir/walk.h"

namespace padsched {

tir::Function WithAssertions(const tir::Function& function, std::vector<tir::Stmt> assertions) {
  const auto root = function.body().To<tir::Realize>();
  assertions.push_back(root.block().body());
  return function.WithBody(root.WithBlock(root.block().WithBody(tir::Seq::Make(assertions))));
}

tir::Function WithFallback(const tir::Function& fast, const tir::Function& original) {
  const auto test = DisjointArguments(original);
  if (!test) return original;
  const auto root = fast.body().To<tir::Realize>();
  const auto copy = tir::Duplicate(WithoutPolicies(original.body())).To<tir::Realize>();
  const tir::Stmt slow = copy.WithBlock(
      copy.block().WithName("arguments_overlap").WithAnnotations(tir::Annotations::Empty()));
  const tir::Stmt choice = tir::If::Make(test->condition, root.block().body(), slow);
  return fast.WithBody(
      root.WithBlock(root.block().WithBody(tir::Seq::Make({test->setup, choice}))));
}

}  // namespace padsched
