#include "lift/coordinates.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

constexpr int64_t kFinestUnit = 1 << 12;
// float32 holds every whole number up to here.
constexpr int64_t kMostExact = 1 << 24;

// `count / unit`, with `unit` a power of two. It is never -0.0.
struct Fraction {
  core::Expr count;
  int64_t unit = 1;
  bool has_floor = false;

  core::Expr In(int64_t finer) const { return count * (finer / unit); }
};

std::optional<Fraction> FractionOf(double literal) {
  const double count = literal * kFinestUnit;
  if (count != std::floor(count) || std::abs(literal) > kMostExact) return std::nullopt;
  if (literal == 0 && std::signbit(literal)) return std::nullopt;
  int64_t unit = 1;
  while (literal != std::floor(literal)) {
    literal *= 2;
    unit *= 2;
  }
  return Fraction{static_cast<int64_t>(literal), unit};
}

bool IsFloor(const tir::Node& node) {
  return node.kind() == Kind::kCall && node.To<tir::Call>().short_name() == "floor";
}

class CoordinateRewriter {
 public:
  CoordinateRewriter(const core::Facts& facts, Translator& translator)
      : facts_(&facts), translator_(&translator) {}

  tir::Node Rewrite(const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    const auto exact = expr ? Exactly(*expr) : std::nullopt;
    if (!expr || !exact || !exact->has_floor)
      return tir::MapChildren(node, [this](const tir::Node& child) { return Rewrite(child); });
    const core::Expr count = core::RecoverRemainders(exact->count);
    const tir::DataType dtype = expr->dtype();
    if (dtype.IsIndex()) return translator_->Emit(count, dtype);
    return tir::Binary::Make(Kind::kMul, tir::Cast(dtype, translator_->Emit(count, tir::kInt64)),
                             tir::FloatConstant(dtype, 1 / static_cast<double>(exact->unit)));
  }

 private:
  std::optional<Fraction> Exactly(const tir::Expr& expr) {
    const tir::DataType dtype = expr.dtype();
    if (!(dtype.IsIndex() || dtype == tir::DataType::Float(32) ||
          dtype == tir::DataType::Float(64)))
      return std::nullopt;
    if (const auto known = known_.find(expr.id()); known != known_.end()) return known->second;
    auto value = Unrounded(expr);
    const core::Interval exact{-kMostExact, kMostExact};
    if (value && (value->unit > kFinestUnit || !facts_->Proves(exact.Contains(value->count))))
      value.reset();
    return known_[expr.id()] = value;
  }

  std::optional<Fraction> Unrounded(const tir::Expr& expr) {
    if (const auto index = translator_->Lift(expr)) return Fraction{*index};
    if (const auto literal = expr.AsFloat()) return FractionOf(*literal);
    if (expr.kind() == Kind::kCast) {
      const auto value = Exactly(expr.To<tir::Unary>().operand());
      return value && (value->unit == 1 || !expr.dtype().IsIndex()) ? value : std::nullopt;
    }
    if (IsFloor(expr)) {
      const auto value = Exactly(expr.To<tir::Call>().arguments().at(0));
      if (!value) return std::nullopt;
      return Fraction{core::FloorDiv(value->count, value->unit), 1, true};
    }
    const auto operation = expr.As<tir::Binary>();
    if (!operation) return std::nullopt;
    const auto a = Exactly(operation->a());
    const auto b = Exactly(operation->b());
    return a && b ? Combined(expr.kind(), *a, *b) : std::nullopt;
  }

  static std::optional<Fraction> Combined(Kind kind, const Fraction& a, const Fraction& b) {
    const int64_t unit = std::max(a.unit, b.unit);
    const bool has_floor = a.has_floor || b.has_floor;
    if (kind == Kind::kAdd) return Fraction{a.In(unit) + b.In(unit), unit, has_floor};
    if (kind == Kind::kSub) return Fraction{a.In(unit) - b.In(unit), unit, has_floor};
    if (kind == Kind::kMin) return Fraction{core::Min(a.In(unit), b.In(unit)), unit, has_floor};
    if (kind == Kind::kMax) return Fraction{core::Max(a.In(unit), b.In(unit)), unit, has_floor};
    // Any other factor could make a -0.0.
    const bool scales = a.count.AsConstant() > 0 || b.count.AsConstant() > 0;
    if (kind != Kind::kMul || !scales) return std::nullopt;
    return Fraction{a.count * b.count, a.unit * b.unit, has_floor};
  }

  const core::Facts* facts_;
  Translator* translator_;
  std::unordered_map<const void*, std::optional<Fraction>> known_;
};

}  // namespace

bool RoundsDown(const tir::Node& code) {
  const std::vector<tir::Call> calls = tir::Collect<tir::Call>(code);
  return std::any_of(calls.begin(), calls.end(), IsFloor);
}

tir::Stmt WithIntegerCoordinates(const tir::Stmt& code, const core::Facts& facts,
                                 Translator& translator) {
  if (!RoundsDown(code)) return code;
  return CoordinateRewriter(facts, translator).Rewrite(code).To<tir::Stmt>();
}

}  // namespace padsched
