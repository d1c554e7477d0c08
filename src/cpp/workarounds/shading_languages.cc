#include "workarounds/shading_languages.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

#include "lift/refusal.h"
#include "tir/walk.h"
#include "workarounds/wrap_around.h"

namespace padsched {
namespace {

using tir::DataType;
using tir::Expr;
using tir::Kind;

// Through a name, as WGSL refuses a constant expression that is not finite.
Expr FromBits(DataType dtype, const Expr& bits) {
  const tir::Var name = tir::Var::Make("bits", bits.dtype());
  return tir::Let::Make(name, tir::Opaque(bits), tir::ReinterpretAs(dtype, name));
}

template <typename Float, typename Bits>
Expr ExactFloat(const Expr& literal, DataType bits_type) {
  const auto value = static_cast<Float>(literal.AsFloat().value_or(0));
  std::stringstream printed;
  printed << std::scientific << literal.AsFloat().value_or(0);
  Float parsed = 0;
  if (std::isfinite(value) && printed >> parsed && parsed == value) return literal;
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return FromBits(literal.dtype(), tir::IntConstant(bits_type, bits));
}

Expr NarrowNonFinite(const Expr& literal) {
  const DataType dtype = literal.dtype();
  const double value = literal.AsFloat().value_or(0);
  if (std::isfinite(value)) return literal;
  if (dtype.bits() == 16) {
    const Expr wide = tir::FloatConstant(DataType::Float(32), value);
    return tir::Cast(dtype, ExactFloat<float, uint32_t>(wide, DataType::UInt(32)));
  }
  // CUDA's casts to these saturate. Only the first has an infinity.
  const bool is_e5m2 = dtype.raw.code == kDLFloat8_e5m2;
  if (!is_e5m2 && dtype.raw.code != kDLFloat8_e4m3fn) return literal;
  const int bits = (std::signbit(value) ? 0x80 : 0) | (is_e5m2 && std::isinf(value) ? 0x7c : 0x7f);
  return tir::ReinterpretAs(dtype, tir::Opaque(tir::IntConstant(DataType::UInt(8), bits)));
}

Expr ExactLiteral(const Expr& literal) {
  const DataType dtype = literal.dtype();
  if (dtype == DataType::Float(32)) return ExactFloat<float, uint32_t>(literal, DataType::UInt(32));
  if (dtype == DataType::Float(64)) return ExactFloat<double, int64_t>(literal, DataType::Int(64));
  // It is printed as the negation of a number that is too large.
  if (dtype == DataType::Int(32) && literal.AsInt() == INT32_MIN)
    return FromBits(dtype, tir::IntConstant(DataType::UInt(32), int64_t{1} << 31));
  return NarrowNonFinite(literal);
}

bool ReducesAcross(const tir::Realize& realize, const std::vector<tir::Var>& threads) {
  const std::vector<tir::IterVar> iterators = realize.block().iterators();
  const std::vector<Expr> bindings = realize.bindings();
  for (size_t i = 0; i < iterators.size(); ++i) {
    const auto moves = [&](const tir::Var& thread) { return tir::Mentions(bindings[i], thread); };
    if (!iterators[i].IsSpatial() && std::any_of(threads.begin(), threads.end(), moves))
      return true;
  }
  return false;
}

// Unlike RewriteUpwards, this gives each use of a literal a name of its own.
tir::Node RespellLiterals(const tir::Node& node, Expr (*respell)(const Expr&),
                          std::vector<tir::Var>& threads) {
  if (node.kind() == Kind::kFloatImm || node.kind() == Kind::kIntImm)
    return respell(node.To<Expr>());
  const auto loop = node.As<tir::For>();
  if (loop && loop->loop_kind() == tir::LoopKind::kThreadBinding) threads.push_back(loop->var());
  // TVM has yet to recognise such a reduction by the value that it starts from.
  if (const auto realize = node.As<tir::Realize>(); realize && ReducesAcross(*realize, threads)) {
    const tir::Block block = realize->block();
    return realize->WithBlock(
        block.WithBody(RespellLiterals(block.body(), respell, threads).To<tir::Stmt>()));
  }
  return tir::MapChildren(
      node, [&](const tir::Node& child) { return RespellLiterals(child, respell, threads); });
}

bool IsWide(const Expr& expr) { return expr.dtype().WithLanes(1) == DataType::Int(64); }

}  // namespace

tir::Stmt WithExactLiterals(const tir::Stmt& code) {
  std::vector<tir::Var> threads;
  return RespellLiterals(code, ExactLiteral, threads).To<tir::Stmt>();
}

tir::Stmt WithCudaLiterals(const tir::Stmt& code) {
  const auto respell = [](const Expr& literal) {
    return literal.dtype().RoundsEachOperation() ? literal : NarrowNonFinite(literal);
  };
  std::vector<tir::Var> threads;
  return RespellLiterals(code, respell, threads).To<tir::Stmt>();
}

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

tir::Stmt WithWideSelects(const tir::Stmt& code) {
  const auto widen = [](const tir::Node& node) -> tir::Node {
    const bool divides = node.kind() == Kind::kFloorDiv || node.kind() == Kind::kFloorMod;
    const bool orders = node.kind() >= Kind::kLess && node.kind() <= Kind::kGreaterEqual;
    if (!divides && !orders && node.kind() != Kind::kSelect) return node;
    const DataType dtype = (orders ? node.To<tir::Binary>().a() : node.To<Expr>()).dtype();
    if (!dtype.IsInteger() || dtype.bits() >= 32) return node;
    const auto wide = [&dtype](const Expr& operand) {
      return tir::Cast(DataType::Int(32).WithLanes(dtype.lanes()), AsIfStored(operand));
    };
    if (const auto choice = node.As<tir::Choice>()) {
      if (dtype.lanes() > 1) return node;
      return tir::Cast(dtype, tir::Choice::Make(choice->condition(), wide(choice->if_true()),
                                                wide(choice->if_false()), /*lazy=*/false));
    }
    const auto operation = node.To<tir::Binary>();
    if (dtype.IsUnsigned()) return node;
    const Expr result = tir::Binary::Make(node.kind(), wide(operation.a()), wide(operation.b()));
    return orders ? result : tir::Cast(dtype, result);
  };
  return tir::RewriteUpwards(code, widen).To<tir::Stmt>();
}

tir::Stmt WithoutVectorSelects(const tir::Stmt& code) {
  const auto branch = [](const tir::Node& node) -> tir::Node {
    if (node.kind() != Kind::kSelect) return node;
    const auto choice = node.To<tir::Choice>();
    if (choice.condition().dtype().lanes() > 1) return node;
    return tir::Choice::Make(choice.condition(), choice.if_true(), choice.if_false(),
                             /*lazy=*/true);
  };
  const auto respell = [&branch](const tir::Node& node) -> tir::Node {
    const auto loop = node.As<tir::For>();
    const bool is_vector = loop && loop->loop_kind() == tir::LoopKind::kVectorized;
    return is_vector ? tir::RewriteUpwards(node, branch) : node;
  };
  return tir::RewriteUpwards(code, respell).To<tir::Stmt>();
}

tir::Stmt WithShallowSums(const tir::Stmt& code) {
  constexpr int kDeepest = 64;
  // Not by RewriteUpwards, so that each use of a shared part gets a name of its own.
  const std::function<tir::Node(const tir::Node&, int)> visit = [&](const tir::Node& node,
                                                                    int depth) -> tir::Node {
    const auto part = node.As<tir::Binary>();
    const bool is_named = part && depth >= kDeepest && !part->dtype().IsBool() &&
                          !tir::Collect<tir::Load>(node).empty();
    const int inner = tir::IsExpr(node) && !is_named ? depth + 1 : 0;
    tir::Node rebuilt =
        tir::MapChildren(node, [&](const tir::Node& child) { return visit(child, inner); });
    if (!is_named) return rebuilt;
    const tir::Var name = tir::Var::Make("part", rebuilt.To<Expr>().dtype());
    return tir::Let::Make(name, rebuilt.To<Expr>(), name);
  };
  return visit(code, 0).To<tir::Stmt>();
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
