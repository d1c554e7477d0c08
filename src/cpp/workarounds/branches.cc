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

// The first arm could change what the test finds.
bool ReadsState(const tir::Expr& test) {
  const std::vector<tir::Call> calls = tir::Collect<tir::Call>(test);
  return !tir::Collect<tir::Load>(test).empty() ||
         !std::all_of(calls.begin(), calls.end(), std::mem_fn(&tir::Call::IsPure));
}

tir::Stmt Separated(const tir::Expr& test, const tir::Stmt& first, const tir::Stmt& second) {
  if (!ReadsState(test))
    return tir::Seq::Make({tir::If::Make(test, first), tir::If::Make(tir::Not(test), second)});
  // TVMScript cannot parse a boolean variable.
  const tir::Var outcome = tir::Var::Make("outcome", tir::DataType::Int(32));
  return tir::Seq::Make(
      {tir::Bind::Make(outcome, tir::Cast(outcome.dtype(), test)),
       Separated(tir::Binary::Make(tir::Kind::kNotEqual, outcome, 0), first, second)});
}

}  // namespace

tir::Stmt SeparateBranches(const tir::Stmt& code, bool is_in_loop) {
  if (const auto loop = code.As<tir::For>())
    is_in_loop = loop->loop_kind() != tir::LoopKind::kThreadBinding;
  const auto separate = [is_in_loop](const tir::Node& child) -> tir::Node {
    return tir::IsStmt(child) ? SeparateBranches(child.To<tir::Stmt>(), is_in_loop) : child;
  };
  auto inner = tir::Rebuild(code, separate).To<tir::Stmt>();
  const auto branch = inner.As<tir::If>();
  const auto otherwise = branch ? branch->else_case() : std::nullopt;
  if (!is_in_loop || !branch || !otherwise || !HoldsOneArmedTest(*branch)) return inner;
  return Separated(branch->condition(), branch->then_case(), *otherwise);
}

}  // namespace padsched
