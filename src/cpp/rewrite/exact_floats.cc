#include "rewrite/exact_floats.h"

#include <algorithm>
#include <cmath>

#include "tir/walk.h"

namespace padsched::rewrite {
namespace {

using tir::Kind;

bool IsLiteral(const tir::Node& node) {
  bool literal = node.kind() != Kind::kVar && node.kind() != Kind::kLoad && node.kind() != Kind::kCall;
  if (literal) tir::ForEachChild(node, [&literal](const tir::Node& c) { literal = literal && IsLiteral(c); });
  return literal;
}

tir::Expr Negate(const tir::Expr& value) {
  const tir::DataType dtype = value.dtype();
  const tir::Expr minus_one = tir::FloatConstant(dtype.WithLanes(1), -1);
  return tir::Binary::Make(Kind::kMul, value, dtype.lanes() == 1 ? minus_one : tir::Broadcast(minus_one, dtype.lanes()));
}

tir::Expr HideZero(const tir::Expr& operand) {
  if (operand.kind() == Kind::kBroadcast) {
    return tir::MapChildren(operand, [](const tir::Node& c) { return HideZero(c.To<tir::Expr>()); }).To<tir::Expr>();
  }
  const auto value = IsLiteral(operand) ? tir::FoldToFloat(operand) : std::nullopt;
  if (!value || *value != 0) return operand;
  const tir::Expr zero = tir::Magnitude(tir::FloatConstant(operand.dtype(), 0));
  return std::signbit(*value) ? Negate(zero) : zero;
}

bool ShareBuffer(const tir::Expr& a, const tir::Expr& b) {
  const std::vector<tir::Buffer> buffers = tir::Collect<tir::Buffer>(b);
  return std::any_of(buffers.begin(), buffers.end(),
                     [&a](const tir::Buffer& buffer) { return tir::Mentions(a, buffer); });
}

}  // namespace

tir::Stmt KeepFloatsExact(const tir::Stmt& stmt) {
  const auto respell = [](const tir::Node& node) -> tir::Node {
    if (node.kind() < Kind::kAdd || node.kind() > Kind::kDiv) return node;
    const auto operation = node.To<tir::Binary>();
    if (!operation.dtype().IsFloat()) return node;
    const tir::Expr a = HideZero(operation.a());
    const tir::Expr b = HideZero(operation.b());
    if (node.kind() == Kind::kSub && ShareBuffer(a, b)) return tir::Binary::Make(Kind::kAdd, a, Negate(b));
    if (a.SameAs(operation.a()) && b.SameAs(operation.b())) return node;
    return tir::Binary::Make(node.kind(), a, b);
  };
  return tir::RewriteUpwards(stmt, respell).To<tir::Stmt>();
}

}  // namespace padsched::rewrite
