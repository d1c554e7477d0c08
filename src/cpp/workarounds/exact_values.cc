#include "workarounds/exact_values.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tir/walk.h"
#include "workarounds/branches.h"
#include "workarounds/pinned_divisions.h"
#include "workarounds/remainders.h"
#include "workarounds/wrap_around.h"

namespace padsched {
namespace {

using tir::DataType;
using tir::Expr;
using tir::Kind;
using Test = std::function<bool(const Expr&)>;

DataType ElementOf(const Expr& expr) { return expr.dtype().WithLanes(1); }
bool IsLiteral(const Expr& e) { return e.kind() == Kind::kIntImm || e.kind() == Kind::kFloatImm; }
bool IsZero(const Expr& expr) { return expr.IsFalse() || expr.AsFloat() == 0.0; }
bool IsComparison(Kind kind) { return kind >= Kind::kEqual && kind <= Kind::kGreaterEqual; }

// Whether `test` holds for something that TVM could reduce `expr` to. It may yet resolve a choice
// itself, as when it unrolls a loop.
bool MayBecome(const Expr& expr, const Test& test) {
  if (test(expr)) return true;
  if (expr.kind() == Kind::kBroadcast) return MayBecome(tir::BroadcastValue(expr), test);
  const auto choice = expr.As<tir::Choice>();
  return choice && (MayBecome(choice->if_true(), test) || MayBecome(choice->if_false(), test));
}

// Applies `transform` to each of those that passes `test`.
Expr MapOutcomes(const Expr& expr, const Test& test, Expr (*transform)(const Expr&)) {
  if (!MayBecome(expr, test)) return expr;
  if (test(expr)) return transform(expr);
  const auto choice = expr.As<tir::Choice>();
  if (!choice) {
    return tir::Broadcast(MapOutcomes(tir::BroadcastValue(expr), test, transform),
                          expr.dtype().lanes());
  }
  return tir::Choice::Make(choice->condition(), MapOutcomes(choice->if_true(), test, transform),
                           MapOutcomes(choice->if_false(), test, transform), choice->is_lazy());
}

Expr Hide(const Expr& expr, const Test& test = IsLiteral) {
  return MapOutcomes(expr, test, tir::Opaque);
}

Expr OpaqueNumber(DataType dtype, int value) {
  const DataType element = dtype.WithLanes(1);
  const Expr scalar = tir::Opaque(element.IsInteger() ? tir::IntConstant(element, value)
                                                      : tir::FloatConstant(element, value));
  return dtype.lanes() == 1 ? scalar : tir::Broadcast(scalar, dtype.lanes());
}

// `operand * 1`, with a factor that TVM does not know, so that it equals no other expression.
Expr Disguise(const Expr& operand) {
  const Expr one = OpaqueNumber(operand.dtype(), 1);
  const bool is_disguised =
      operand.kind() == Kind::kMul && tir::StructurallyEqual(operand.To<tir::Binary>().b(), one);
  return is_disguised ? operand : tir::Binary::Make(Kind::kMul, operand, one);
}

// The buffers that `expr` loads, with a null for any literal or variable.
std::set<const void*> Leaves(const Expr& expr) {
  std::set<const void*> leaves;
  tir::Walk(expr, [&leaves](const tir::Node& node) {
    const auto load = node.As<tir::Load>();
    if (load) leaves.insert(load->buffer().id());
    if (node.kind() == Kind::kVar || IsLiteral(node.To<Expr>())) leaves.insert(nullptr);
    return !load;
  });
  return leaves;
}

// `b`, so that no rule finds it, or a part of it, in `a`.
Expr Unlike(const Expr& a, const Expr& b) {
  const std::set<const void*> known = Leaves(a);
  const std::set<const void*> own = Leaves(b);
  const bool may_match =
      std::any_of(own.begin(), own.end(), [&known](const void* id) { return known.count(id); });
  return may_match ? Disguise(b) : b;
}

bool HoldsZero(const Expr& expr) {
  bool found = false;
  tir::Walk(expr, [&](const tir::Node& node) {
    found |= IsZero(node.To<Expr>()) && node.To<Expr>().dtype() == ElementOf(expr);
    return !tir::Load::Matches(node) && !tir::IsOpaque(node);
  });
  return found;
}

bool ComparesFloats(const Expr& expr) {
  return IsComparison(expr.kind()) && expr.To<tir::Binary>().a().dtype().IsAnyFloat();
}

// TVM names a repeated value that loads nothing, and throws as it bounds a cast of a vector of
// tests.
bool IsPureVectorTest(const Expr& test) {
  return ElementOf(test).IsBool() && test.dtype().lanes() > 1 &&
         tir::Collect<tir::Load>(test).empty();
}

Expr AsNumber(DataType dtype, const Expr& test) {
  if (!IsPureVectorTest(test)) return tir::Cast(dtype, test);
  return tir::Choice::Make(test, OpaqueNumber(dtype, 1), OpaqueNumber(dtype, 0), /*lazy=*/false);
}

// A test that the rules of logic no longer take for a comparison.
Expr Shield(const Expr& test) {
  return tir::Cast(test.dtype(), AsNumber(DataType::Int(32).WithLanes(test.dtype().lanes()), test));
}

// TVM reasons from a branch's condition only if that loads nothing.
Expr ShieldCondition(const Expr& condition) {
  const auto is_pure = [](const Expr& test) {
    return ComparesFloats(test) && tir::Collect<tir::Load>(test).empty();
  };
  return MapOutcomes(condition, is_pure, Shield);
}

bool MayOverflow(const tir::Binary& operation) {
  const Kind kind = operation.kind();
  const auto overflows = [&](long double x, long double y) {
    const long double result = kind == Kind::kAdd ? x + y : kind == Kind::kSub ? x - y : x * y;
    const long double limit = std::ldexp(1.0L, operation.dtype().bits() - 1);
    return result < -limit || result >= limit;
  };
  return kind <= Kind::kMul && MayBecome(operation.a(), [&](const Expr& a) {
           return a.AsInt() && MayBecome(operation.b(), [&](const Expr& b) {
                    return b.AsInt() && overflows(a.AsInt().value_or(0), b.AsInt().value_or(0));
                  });
         });
}

bool IsArithmeticOf(DataType element, const tir::Node& node) {
  return node.kind() >= Kind::kAdd && node.kind() <= Kind::kMul &&
         ElementOf(node.To<Expr>()) == element;
}

tir::Node WrapUint32(const tir::Node& node) {
  if (!IsArithmeticOf(DataType::UInt(32), node)) return node;
  const auto operation = node.To<tir::Binary>();
  return InSixtyFourBits(tir::Binary::Make(node.kind(), Hide(operation.a()), Hide(operation.b())));
}

// Not by RewriteUpwards, so that each use of a shared operation gets names of its own.
tir::Node WrapUint64(const tir::Node& node) {
  tir::Node rebuilt = tir::MapChildren(node, WrapUint64);
  return IsArithmeticOf(DataType::UInt(64), node) ? InSafeSteps(rebuilt.To<tir::Binary>())
                                                  : rebuilt;
}

// For an operand of which more than the low bits count.
Expr WrapNarrow(const Expr& operand) {
  return operand.dtype().bits() < 32 ? AsIfStored(operand) : operand;
}

Expr RespellBinary(const tir::Binary& operation) {
  const Kind kind = operation.kind();
  Expr a = operation.a();
  Expr b = operation.b();
  const DataType element = ElementOf(a);
  if (element.IsBool()) {
    a = MapOutcomes(a, ComparesFloats, Shield);
    b = MapOutcomes(b, ComparesFloats, Shield);
  } else if (element.IsIndex()) {
    if (IsDivision(kind)) b = Hide(b, IsZero);
    if (MayOverflow(operation)) b = Hide(b);
  } else {
    const bool is_float = element.IsAnyFloat();
    const bool subtracts = kind == Kind::kSub && (is_float || element.IsUnsigned());
    const bool may_underflow = subtracts && !is_float && HoldsZero(a);
    if (may_underflow || (MayBecome(a, IsLiteral) && MayBecome(b, IsLiteral))) {
      a = Hide(a);
      b = Hide(b);
    }
    if (is_float && kind <= Kind::kFloorMod) a = Hide(a, IsZero);
    if (IsDivision(kind) || (is_float && kind <= Kind::kMul)) b = Hide(b, IsZero);
    if (subtracts || (is_float && (kind == Kind::kEqual || kind == Kind::kNotEqual)))
      b = Unlike(a, b);
    // The code generator bounds each vector that has a name, and subtracts the bounds.
    if (subtracts && !is_float && a.dtype().lanes() > 1) b = Disguise(b);
    if (is_float && (kind == Kind::kMin || kind == Kind::kMax) && a.kind() == kind &&
        b.kind() == Kind::kBroadcast && a.To<tir::Binary>().b().kind() == Kind::kBroadcast) {
      a = Disguise(a);
    }
    const bool shifts_left = kind == Kind::kShiftLeft;
    if ((kind >= Kind::kDiv && kind <= Kind::kShiftRight) || IsComparison(kind)) {
      a = shifts_left ? a : WrapNarrow(a);
      b = WrapNarrow(b);
    }
  }
  const bool is_same = a.SameAs(operation.a()) && b.SameAs(operation.b());
  return is_same ? operation : tir::Binary::Make(kind, a, b);
}

// In a loop of one iteration an index becomes a literal, and TVM throws as it folds that as
// unsigned.
bool MayBecomeLiteral(const Expr& index) {
  bool is_unknown = false;
  tir::Walk(index, [&is_unknown](const tir::Node& node) {
    is_unknown |= tir::Load::Matches(node) || tir::IsOpaque(node);
    return !is_unknown;
  });
  return index.dtype().IsIndex() && !is_unknown;
}

// TVM bounds a named value, as by the literal of `max(-1, x)`, and throws as it casts that bound.
bool MayHaveNegativeBound(const Expr& value) {
  if (value.kind() == Kind::kAdd && tir::IsOpaque(value.To<tir::Binary>().b())) return false;
  bool has_literal = false;
  tir::Walk(value, [&has_literal](const tir::Node& node) {
    has_literal |= IsLiteral(node.To<Expr>());
    return !tir::Load::Matches(node) && !tir::IsOpaque(node);
  });
  return has_literal && !value.dtype().IsUnsigned() && !value.dtype().IsBool();
}

Expr RespellCast(const tir::Unary& cast) {
  const DataType to = ElementOf(cast);
  if (IsPureVectorTest(cast.operand()) && !to.IsBool()) {
    const DataType numbers = DataType::Int(32).WithLanes(cast.dtype().lanes());
    return tir::Cast(cast.dtype(), AsNumber(numbers, cast.operand()));
  }
  const auto may_change = [&to](const Expr& operand) {
    const auto integer = operand.AsInt();
    const bool fits = integer && to.IsIndex() && (to.bits() == 64 || *integer == int32_t(*integer));
    return IsLiteral(operand) && !fits && (!operand.dtype().IsBool() || to.IsUnsigned());
  };
  Expr operand = Hide(cast.operand(), may_change);
  // TVM refuses to fold a cast of a number that does not fit.
  const bool narrows = to.IsInteger() && !to.IsIndex() && ElementOf(operand).IsIndex();
  if (((to.IsUnsigned() || narrows) && MayBecomeLiteral(operand)) ||
      (to.IsUnsigned() && MayHaveNegativeBound(operand))) {
    if (ElementOf(operand).IsBool())
      operand = tir::Cast(DataType::Int(32).WithLanes(operand.dtype().lanes()), operand);
    operand = tir::Binary::Make(Kind::kAdd, operand, OpaqueNumber(operand.dtype(), 0));
  }
  if (to.bits() > operand.dtype().bits() || !to.IsInteger()) operand = AsIfStored(operand);
  return operand.SameAs(cast.operand()) ? Expr(cast) : tir::Cast(cast.dtype(), operand);
}

bool MayFail(const Expr& expr) {
  const std::vector<tir::Binary> operations = tir::Collect<tir::Binary>(expr);
  return !tir::Collect<tir::Load>(expr).empty() ||
         std::any_of(operations.begin(), operations.end(), [](const tir::Binary& operation) {
           return IsDivision(operation.kind()) && !operation.b().AsInt();
         });
}

Expr RespellChoice(const tir::Choice& choice) {
  const auto merges_wrongly = [&choice](const Expr& arm) {
    const auto inner = arm.As<tir::Choice>();
    return inner && inner->is_lazy() && MayBecome(inner->if_false(), IsLiteral) &&
           (MayFail(inner->condition()) ||
            (choice.dtype().IsAnyFloat() && MayBecome(inner->if_false(), IsZero) &&
             !tir::StructurallyEqual(inner->if_false(), choice.if_false())));
  };
  const bool may_merge = choice.is_lazy() && MayBecome(choice.if_true(), merges_wrongly);
  const Expr if_false = may_merge ? Hide(choice.if_false()) : choice.if_false();
  const Expr condition = ShieldCondition(choice.condition());
  if (if_false.SameAs(choice.if_false()) && condition.SameAs(choice.condition())) return choice;
  return tir::Choice::Make(condition, choice.if_true(), if_false, choice.is_lazy());
}

tir::Node Respell(const tir::Node& node) {
  const auto map_operands = [&node](const std::function<Expr(const Expr&)>& transform) {
    return tir::MapChildren(node, [&transform](const tir::Node& child) {
      return tir::IsExpr(child) ? transform(child.To<Expr>()) : child;
    });
  };
  const Kind kind = node.kind();
  if (const auto operation = node.As<tir::Binary>()) return RespellBinary(*operation);
  if (const auto choice = node.As<tir::Choice>()) return RespellChoice(*choice);
  if (kind == Kind::kCast) return RespellCast(node.To<tir::Unary>());
  if (kind == Kind::kIf) return map_operands(ShieldCondition);
  if (kind == Kind::kNot)
    return map_operands([](const Expr& test) { return MapOutcomes(test, ComparesFloats, Shield); });
  if (kind == Kind::kLoad) return map_operands(WrapNarrow);
  if (kind == Kind::kCall && !node.To<tir::Call>().FoldsLiterals()) return map_operands(WrapNarrow);
  const bool takes_literals =
      kind == Kind::kBind || kind == Kind::kLet || kind == Kind::kBitwiseNot || kind == Kind::kCall;
  if (!takes_literals) return node;
  return map_operands([kind](const Expr& operand) {
    const DataType element = ElementOf(operand);
    if (element.IsIndex() || element.IsBool()) return operand;
    return Hide(kind == Kind::kCall ? WrapNarrow(operand) : operand);
  });
}

tir::Node RespellExpr(const tir::Node& expr) {
  bool has_uint64 = false;
  const tir::Node respelt = tir::RewriteUpwards(expr, [&has_uint64](const tir::Node& part) {
    has_uint64 |= IsArithmeticOf(DataType::UInt(64), part);
    return WrapUint32(Respell(part));
  });
  return has_uint64 ? WrapUint64(respelt) : respelt;
}

// TVM has yet to recognise a reduction by its spelling: all of it if there are several values, as
// in argmax, and else its last operation.
tir::Node RespellAll(const tir::Node& node, bool in_reduction) {
  if (tir::IsExpr(node))
    return in_reduction ? Respell(tir::MapChildren(node, RespellExpr)) : RespellExpr(node);
  const auto block = node.As<tir::Block>();
  if (block) in_reduction = block->init().has_value();
  if (block && in_reduction && !tir::Store::Matches(block->body())) return node;
  return Respell(tir::Rebuild(
      node, [in_reduction](const tir::Node& child) { return RespellAll(child, in_reduction); }));
}

}  // namespace

tir::Stmt KeepValuesExact(const tir::Stmt& stmt, const std::vector<tir::Var>& iterators) {
  const auto respelt = RespellAll(ProtectRemainders(stmt, iterators), false).To<tir::Stmt>();
  return PinReversedDivisions(SeparateBranches(respelt, !iterators.empty()), iterators);
}

}  // namespace padsched
