#include "workarounds/branches.h"

#include "tir/walk.h"

namespace padsched {
namespace {

bool HoldsOneArmedTest(const tir::Stmt& code) {
  bool found = false;
  tir::Walk(code, [&found](const tir::Node& node) {
    const auto branch = node.As<tir::If>();
    const auto realize = node.As<tir::Realize>();
    found |= (branch && !branch->else_case()) || (realize && !realize->predicate().IsTrue());
    return !found && !tir::IsExpr(node);
  });
  return found;
}

}  // namespace

tir::Stmt SeparateBranches(const tir::Stmt& code) {
  const auto separate = [](const tir::Node& node) -> tir::Node {
    const auto branch = node.As<tir::If>();
    const auto otherwise = branch ? branch->else_case() : std::nullopt;
    if (!branch || !otherwise) return node;
    // The first arm could change what a load in the test finds.
    const tir::Expr test = branch->condition();
    if (!tir::Collect<tir::Load>(test).empty() || !HoldsOneArmedTest(*branch)) return node;
    const std::vector<tir::Call> calls = tir::Collect<tir::Call>(test);
    if (!std::all_of(calls.begin(), calls.end(), std::mem_fn(&tir::Call::IsPure))) return node;
    return tir::Seq::Make(
        {tir::If::Make(test, branch->then_case()), tir::If::Make(tir::Not(test), *otherwise)});
  };
  return tir::RewriteUpwards(code, separate).To<tir::Stmt>();
}

}  // namespace padsched
