#include "rewrite/exact_floats.h"

#include <algorithm>
#include <cmath>

#include "tir/walk.h"

namespace padsched::rewrite {
namespace {

using tir::Kind;

bool IsLiteral(const tir::Node& node) {
  bool literal =
      node.kind() != Kind::kVar && node.kind() != Kind::kLoad && node.kind() != Kind::kCall;
  if (literal)
    tir::ForEachChild(node, [&literal](const tir::Node& c) { literal = literal && IsLiteral(c); });
  return literal;
}

tir::Expr Negate(const tir::Expr& value) {
  const tir::DataType dtype = value.dtype();
  const tir::Expr minus_one = tir::FloatConstant(dtype.WithLanes(1), -1);
  return tir::Binary::Make(
      Kind::kMul, value, dtype.lanes() == 1 ? minus_one : tir::Broadcast(minus_one, dtype.lanes()));
}

// Hides a literal from TVM behind `fabs`: zero alone, or with `all`, any.
tir::Expr Hide(const tir::Expr& operand, bool all = false) {
  if (operand.kind() == Kind::kBroadcast) {
    return tir::MapChildren(operand,
                            [all](const tir::Node& c) { return Hide(c.To<tir::Expr>(), all); })
        .To<tir::Expr>();
  }
  // TVM may yet resolve a choice itself, as when it unrolls a loop.
  const tir::Expr inner =
      operand.kind() == Kind::kCast ? operand.To<tir::Unary>().operand() : operand;
  if (const auto choice = inner.As<tir::Choice>(); choice && operand.dtype().IsFloat()) {
    const tir::Expr if_true = tir::Cast(operand.dtype(), choice->if_true());
    const tir::Expr if_false = tir::Cast(operand.dtype(), choice->if_false());
    const tir::Expr hidden_true = Hide(if_true, all);
    const tir::Expr hidden_false = Hide(if_false, all);
    if (hidden_true.SameAs(if_true) && hidden_false.SameAs(if_false)) return operand;
    return tir::Choice::Make(choice->condition(), hidden_true, hidden_false, choice->is_lazy());
  }
  const auto value = IsLiteral(operand) ? tir::FoldToFloat(operand) : std::nullopt;
  if (!value || (*value != 0 && !all)) return operand;
  const tir::Expr hidden = tir::Magnitude(tir::FloatConstant(operand.dtype(), std::fabs(*value)));
  return std::signbit(*value) ? Negate(hidden) : hidden;
}

bool ShareBuffer(const tir::Expr& a, const tir::Expr& b) {
  const std::vector<tir::Buffer> buffers = tir::Collect<tir::Buffer>(b);
  return std::any_of(buffers.begin(), buffers.end(),
                     [&a](const tir::Buffer& buffer) { return tir::Mentions(a, buffer); });
}

}  // namespace

tir::Stmt KeepFloatsExact(const tir::Stmt& stmt) {
  const auto respell = [](const tir::Node& node) -> tir::Node {
    // TVM casts a float literal without rounding it.
    if (node.kind() == Kind::kCast && node.To<tir::Unary>().operand().dtype().IsFloat()) {
      return tir::MapChildren(
          node, [](const tir::Node& operand) { return Hide(operand.To<tir::Expr>(), true); });
    }
    if (node.kind() < Kind::kAdd || node.kind() > Kind::kDiv) return node;
    const auto operation = node.To<tir::Binary>();
    if (!operation.dtype().IsFloat()) return node;
    const tir::Expr a = Hide(operation.a());
    const tir::Expr b = Hide(operation.b());
    if (node.kind() == Kind::kSub && ShareBuffer(a, b))
      return tir::Binary::Make(Kind::kAdd, a, Negate(b));
    if (a.SameAs(operation.a()) && b.SameAs(operation.b())) return node;
    return tir::Binary::Make(node.kind(), a, b);
  };
  return tir::RewriteUpwards(stmt, respell).To<tir::Stmt>();
}

}  // namespace padsched::rewrite
