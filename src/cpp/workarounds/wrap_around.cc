#include "workarounds/wrap_around.h"

#include <algorithm>
#include <cmath>

#include "tir/walk.h"

namespace padsched {
namespace {

using tir::DataType;
using tir::Expr;
using tir::Kind;

bool IsRingOperation(Kind kind) { return kind >= Kind::kAdd && kind <= Kind::kMul; }

Expr Apply(Kind kind, const Expr& a, const Expr& b) { return tir::Binary::Make(kind, a, b); }

// Of the type of `like`, and hidden from TVM's folding.
Expr Number(const Expr& like, int64_t value) {
  const Expr scalar = tir::Opaque(tir::IntConstant(like.dtype().WithLanes(1), value));
  return like.dtype().lanes() == 1 ? scalar : tir::Broadcast(scalar, like.dtype().lanes());
}

long double Largest(DataType dtype) {
  if (!dtype.IsInteger()) return dtype.WithLanes(1).IsBool() ? 1 : HUGE_VALL;
  return dtype.IsUnsigned() ? std::ldexp(1.0L, dtype.bits()) - 1
                            : std::ldexp(1.0L, dtype.bits() - 1);
}

long double Peak(const Expr& value);

// A bound on its magnitude if it did not wrap around.
long double UnwrappedPeak(const tir::Binary& operation) {
  if (operation.kind() == Kind::kSub && operation.dtype().IsUnsigned()) return HUGE_VALL;
  const long double a = Peak(operation.a());
  const long double b = Peak(operation.b());
  return operation.kind() == Kind::kMul ? a * b : a + b;
}

std::optional<int64_t> KnownValue(const Expr& value) {
  if (value.kind() == Kind::kBroadcast) return KnownValue(tir::BroadcastValue(value));
  return tir::IsOpaque(value) ? KnownValue(tir::OpaqueValue(value)) : value.AsInt();
}

// A bound on its magnitude.
long double Peak(const Expr& value) {
  const long double largest = Largest(value.dtype());
  const bool is_unsigned = value.dtype().IsUnsigned();
  if (const auto known = KnownValue(value)) return std::fabs(static_cast<long double>(*known));
  if (const auto choice = value.As<tir::Choice>())
    return std::max(Peak(choice->if_true()), Peak(choice->if_false()));
  if (value.kind() == Kind::kCast) {
    const Expr operand = value.To<tir::Unary>().operand();
    const bool keeps_value = !is_unsigned || operand.dtype().IsUnsigned();
    return keeps_value ? std::min(Peak(operand), largest) : largest;
  }
  const auto operation = value.As<tir::Binary>();
  if (!operation) return largest;
  const Kind kind = value.kind();
  if (IsRingOperation(kind)) return std::min(UnwrappedPeak(*operation), largest);
  const int64_t constant = KnownValue(operation->b()).value_or(-1);
  if (kind == Kind::kBitwiseAnd && constant >= 0) return static_cast<long double>(constant);
  if (kind == Kind::kShiftRight && constant >= 0 && constant < 64 && is_unsigned)
    return std::floor(std::ldexp(largest, -static_cast<int>(constant)));
  return largest;
}

bool CannotOverflow(const tir::Binary& operation) {
  const DataType dtype = operation.dtype();
  return UnwrappedPeak(operation) <= Largest(dtype) - (dtype.IsUnsigned() ? 0 : 1);
}

bool MayWrapAround(const Expr& value) {
  const Kind kind = value.kind();
  if ((kind >= Kind::kAdd && kind <= Kind::kFloorDiv) || kind == Kind::kShiftLeft ||
      kind == Kind::kBitwiseNot)
    return true;
  if (const auto operation = value.As<tir::Binary>())
    return MayWrapAround(operation->a()) || MayWrapAround(operation->b());
  const auto choice = value.As<tir::Choice>();
  return choice && (MayWrapAround(choice->if_true()) || MayWrapAround(choice->if_false()));
}

tir::Node WithUnsignedArithmetic(const tir::Node& node) {
  if (tir::Load::Matches(node)) return node;
  tir::Node rebuilt = tir::MapChildren(node, WithUnsignedArithmetic);
  if (!IsRingOperation(node.kind())) return rebuilt;
  const auto operation = rebuilt.To<tir::Binary>();
  const DataType dtype = operation.dtype();
  if (!dtype.IsIndex() || tir::Collect<tir::Load>(node).empty() || CannotOverflow(operation))
    return rebuilt;
  const DataType twin = DataType::UInt(dtype.bits());
  const Expr wrapped =
      Apply(node.kind(), tir::Cast(twin, operation.a()), tir::Cast(twin, operation.b()));
  // TVM would take the cast of an unsigned value never to be negative.
  return Apply(Kind::kBitwiseXor, tir::Cast(dtype, wrapped), Number(operation, 0));
}

bool HoldsEmulatedFloat(const Expr& value) {
  const std::vector<Expr> parts = tir::Collect<Expr>(value);
  return std::any_of(parts.begin(), parts.end(), [](const Expr& part) {
    return part.dtype().IsAnyFloat() && !part.dtype().RoundsEachOperation();
  });
}

// The code generator throws at a name for one, inside the value of another name.
bool IsConstantVector(const Expr& value) {
  return value.dtype().lanes() > 1 && tir::Collect<tir::Load>(value).empty() &&
         tir::Collect<tir::Var>(value).empty();
}

// CommonSubexprElim moves a value that loads nothing and occurs twice, unless it holds a call. If
// that is the value of a `let`, the simplifier binds its name twice and throws. If it is a constant
// in the body of one, it may be defined only after that use.
Expr KeptInPlace(const Expr& value) {
  if (!tir::Collect<tir::Load>(value).empty()) return value;
  const DataType element = value.dtype().WithLanes(1);
  const Expr zero = tir::Choice::Make(tir::Opaque(tir::BoolConstant(true)),
                                      tir::IntConstant(element, 0), tir::IntConstant(element, 1),
                                      /*lazy=*/true);
  const int lanes = value.dtype().lanes();
  return Apply(Kind::kBitwiseXor, value, lanes == 1 ? zero : tir::Broadcast(zero, lanes));
}

// `use(value)`, which spells its argument several times.
Expr Naming(const Expr& value, const std::function<Expr(const Expr&)>& use) {
  if (value.AsInt()) return use(KeptInPlace(tir::Opaque(value)));
  if (KnownValue(value) || IsConstantVector(value)) return use(KeptInPlace(value));
  const tir::Var name = tir::Var::Make("operand", value.dtype());
  return tir::Let::Make(name, KeptInPlace(value), use(name));
}

tir::Node WithNewNames(const tir::Node& node) {
  tir::Node rebuilt = tir::MapChildren(node, WithNewNames);
  const auto let = rebuilt.As<tir::Let>();
  if (!let) return rebuilt;
  const tir::Var name = tir::Var::Make("operand", let->value().dtype());
  return tir::Let::Make(name, let->value(), tir::Replace(let->body(), {{let->var().id(), name}}));
}

// The same for the operands of a commutative `use`. TVM's CommonSubexprElim replaces expressions in
// the body of a `let`, but sees no use there when it places their definitions. So the operand that
// is named within that body is a part of the outer value too.
Expr NamingBoth(Expr first, Expr second, const std::function<Expr(const Expr&, const Expr&)>& use) {
  // TVM legalizes no bfloat16 in a `let`.
  if (HoldsEmulatedFloat(first) || HoldsEmulatedFloat(second)) {
    const auto hidden = [](const Expr& x) { return x.AsInt() ? tir::Opaque(x) : x; };
    return use(hidden(first), hidden(second));
  }
  const auto size = [](const Expr& x) { return KnownValue(x) ? 0 : tir::Collect<Expr>(x).size(); };
  if (size(first) < size(second)) std::swap(first, second);
  if (KnownValue(second)) {
    return Naming(first, [&](const Expr& a) {
      return Naming(second, [&](const Expr& b) { return use(a, b); });
    });
  }
  return Naming(Apply(Kind::kBitwiseXor, first, second), [&](const Expr& both) {
    return Naming(WithNewNames(second).To<Expr>(),
                  [&](const Expr& b) { return use(Apply(Kind::kBitwiseXor, both, b), b); });
  });
}

// The top bits stay out of the addition, and are added without a carry.
Expr WrappingSum(const Expr& first, const Expr& second) {
  return NamingBoth(first, second, [](const Expr& a, const Expr& b) {
    const Expr low_a = Apply(Kind::kBitwiseAnd, a, Number(a, INT64_MAX));
    const Expr low_b = Apply(Kind::kBitwiseAnd, b, Number(a, INT64_MAX));
    const Expr top = Apply(Kind::kShiftLeft, KeptInPlace(Number(a, 1)), Number(a, 63));
    return Apply(Kind::kBitwiseXor, Apply(Kind::kAdd, low_a, low_b),
                 Apply(Kind::kBitwiseAnd, Apply(Kind::kBitwiseXor, a, b), top));
  });
}

Expr WrappingProduct(const Expr& first, const Expr& second) {
  const auto low = [](const Expr& x) { return Apply(Kind::kBitwiseAnd, x, Number(x, UINT32_MAX)); };
  const auto high = [](const Expr& x) { return Apply(Kind::kShiftRight, x, Number(x, 32)); };
  return NamingBoth(first, second, [&](const Expr& a, const Expr& b) {
    const Expr crossed = Apply(Kind::kAdd, low(Apply(Kind::kMul, high(a), low(b))),
                               low(Apply(Kind::kMul, low(a), high(b))));
    return WrappingSum(Apply(Kind::kMul, low(a), low(b)),
                       Apply(Kind::kShiftLeft, crossed, Number(a, 32)));
  });
}

Expr Complement(const Expr& value) {
  const Expr upper = Apply(Kind::kShiftLeft, Number(value, INT64_MAX), Number(value, 1));
  return Apply(Kind::kBitwiseXor, value, Apply(Kind::kBitwiseOr, upper, Number(value, 1)));
}

}  // namespace

Expr AsIfStored(const Expr& value) {
  const DataType dtype = value.dtype();
  if (!dtype.IsInteger() || dtype.WithLanes(1).IsIndex() || !MayWrapAround(value)) return value;
  const DataType sibling =
      dtype.IsUnsigned() ? DataType::Int(dtype.bits()) : DataType::UInt(dtype.bits());
  const Expr wrapped = tir::Cast(dtype, tir::Cast(sibling.WithLanes(dtype.lanes()), value));
  return Apply(Kind::kBitwiseXor, wrapped, Number(value, 0));
}

Expr AsIfLoaded(const Expr& value) {
  return value.dtype().IsIndex() ? WithUnsignedArithmetic(value).To<Expr>() : AsIfStored(value);
}

Expr InSixtyFourBits(const tir::Binary& operation) {
  const DataType wide = (operation.kind() == Kind::kSub ? DataType::Int(64) : DataType::UInt(64))
                            .WithLanes(operation.dtype().lanes());
  return tir::Cast(operation.dtype(), Apply(operation.kind(), tir::Cast(wide, operation.a()),
                                            tir::Cast(wide, operation.b())));
}

Expr InSafeSteps(const tir::Binary& operation) {
  if (CannotOverflow(operation)) return operation;
  if (operation.kind() == Kind::kAdd) return WrappingSum(operation.a(), operation.b());
  if (operation.kind() == Kind::kMul) return WrappingProduct(operation.a(), operation.b());
  return Complement(WrappingSum(Complement(operation.a()), operation.b()));
}

}  // namespace padsched
