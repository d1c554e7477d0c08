#include "workarounds/shading_languages.h"

#include <cmath>
#include <cstring>
#include <sstream>

#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using tir::DataType;
using tir::Expr;
using tir::Kind;

template <typename Float, typename Bits>
Expr ExactLiteral(const Expr& literal, DataType bits_type) {
  const auto value = static_cast<Float>(literal.AsFloat().value_or(0));
  std::stringstream printed;
  printed << std::scientific << literal.AsFloat().value_or(0);
  Float parsed = 0;
  if (std::isfinite(value) && printed >> parsed && parsed == value) return literal;
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  // Through a name, as WGSL refuses a constant expression that is not finite.
  const tir::Var name = tir::Var::Make("bits", bits_type);
  return tir::Let::Make(name, tir::Opaque(tir::IntConstant(bits_type, bits)),
                        tir::ReinterpretAs(literal.dtype(), name));
}

// Unlike RewriteUpwards, this gives each use of a literal a name of its own.
tir::Node RespellLiterals(const tir::Node& node) {
  if (node.kind() == Kind::kFloatImm) {
    const auto literal = node.To<Expr>();
    if (literal.dtype() == DataType::Float(32))
      return ExactLiteral<float, uint32_t>(literal, DataType::UInt(32));
    if (literal.dtype() == DataType::Float(64))
      return ExactLiteral<double, int64_t>(literal, DataType::Int(64));
  }
  // TVM has yet to recognise a reduction by the value that it starts from.
  const auto block = node.As<tir::Block>();
  if (block && block->init())
    return block->WithBody(RespellLiterals(block->body()).To<tir::Stmt>());
  return tir::MapChildren(node, RespellLiterals);
}

bool IsWide(const Expr& expr) { return expr.dtype().WithLanes(1) == DataType::Int(64); }

}  // namespace

tir::Stmt WithExactLiterals(const tir::Stmt& code) { return RespellLiterals(code).To<tir::Stmt>(); }

tir::Stmt WithNarrowIndices(const tir::Stmt& code) {
  const std::vector<tir::Var> own = tir::DefinitionsUnder(code);
  const auto narrow = [&own](const tir::Node& node) -> tir::Node {
    const auto expr = node.As<Expr>();
    if (!expr || !IsWide(*expr)) return node;
    const DataType dtype = DataType::Int(32).WithLanes(expr->dtype().lanes());
    if (const auto value = expr->AsInt(); value && *value != static_cast<int32_t>(*value))
      throw Refusal("the number " + std::to_string(*value) +
                    " needs 64 bits, which the target lacks");
    if (const auto var = expr->As<tir::Var>())
      return tir::Contains(own, *var) ? tir::Var::Make(var->name(), dtype) : tir::Cast(dtype, *var);
    if (node.kind() == Kind::kCast) return tir::Cast(dtype, node.To<tir::Unary>().operand());
    return expr->WithDataType(dtype);
  };
  return tir::RewriteUpwards(code, narrow).To<tir::Stmt>();
}

tir::Stmt WithNarrowUnsigned(const tir::Stmt& code) {
  const auto narrow = [](const tir::Node& node) -> tir::Node {
    if (node.kind() != Kind::kCast) return node;
    const auto cast = node.To<tir::Unary>();
    const auto operation = cast.operand().As<tir::Binary>();
    if (!(cast.dtype() == DataType::UInt(32)) || !operation || operation->kind() > Kind::kMul)
      return node;
    std::vector<Expr> operands;
    for (const Expr& wide : {operation->a(), operation->b()}) {
      if (wide.kind() != Kind::kCast || wide.dtype().bits() != 64) return node;
      const Expr operand = wide.To<tir::Unary>().operand();
      if (!(operand.dtype() == cast.dtype())) return node;
      operands.push_back(tir::ReinterpretAs(DataType::Int(32), operand));
    }
    return tir::ReinterpretAs(cast.dtype(),
                              tir::Binary::Make(operation->kind(), operands[0], operands[1]));
  };
  return tir::RewriteUpwards(code, narrow).To<tir::Stmt>();
}

}  // namespace padsched
