#include "kernel/cpu/vector_math.h"

#include <cmath>
#include <limits>
#include <map>

#include "kernel/cpu/formula.h"
#include "tir/walk.h"

namespace padsched {
namespace formula {
namespace {

constexpr tir::DataType kSingle = tir::DataType::Float(32);
constexpr tir::DataType kDouble = tir::DataType::Float(64);
constexpr tir::DataType kWord = tir::DataType::Int(32);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kFractionBits = 23;
// Each head has so few bits that its product with a count of periods is exact.
constexpr double kLn2Head = 0.693359375;
constexpr double kLn2Tail = M_LN2 - kLn2Head;
constexpr double kPiHead = 0x1.921fb544p+1;
constexpr double kPiTail = 1.2154201013012384e-10;

// `count` of the values 1 / n!, for n from `first` on in steps of `step`.
std::vector<double> InverseFactorials(int first, int step, int count) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) values.push_back(1 / std::tgamma(first + (i * step) + 1));
  return values;
}

// log((1 + s) / (1 - s)) is 2 s + s^3 times this, a polynomial in s^2.
Value LogSeries(const Value& square, int count) {
  std::vector<double> coefficients;
  for (int i = 0; i < count; ++i) coefficients.push_back(2.0 / ((2 * i) + 3));
  return Polynomial(square, coefficients);
}

Value MagnitudeBits(const Value& x) { return x.BitsAs(kWord) & INT32_MAX; }
Value Magnitude(const Value& x) { return MagnitudeBits(x).BitsAs(kSingle); }
// Negated where the top bit of `word` is set.
Value Flipped(const Value& x, const Value& word) {
  return (x.BitsAs(kWord) ^ (word & INT32_MIN)).BitsAs(kSingle);
}

// For a finite `x` above `-bias`. A cast rounds toward zero, so it is given a positive number.
Value Floor(const Value& x, int bias) { return (x + bias).As(kWord) - bias; }

// e^x = 2^n e^r, with |r| <= ln(2) / 2.
struct Exponential {
  Value n;
  Value near_one;
};

Exponential Reduced(const Value& x) {
  // Adding this rounds to a whole number, which lands in the low bits. A cast would not take NaN.
  constexpr double kRounder = 0x1.8p23;
  constexpr int kRounderBits = 0x4b400000;
  const Value rounded = x * M_LOG2E + kRounder;
  const Value count = rounded - kRounder;
  const Value r = x - count * kLn2Head - count * kLn2Tail;
  return {rounded.BitsAs(kWord) - kRounderBits,
          Polynomial(r, InverseFactorials(2, 1, 6)) * (r * r) + r + 1};
}

Value PowerOfTwo(const Value& n) { return ((n + 127) << kFractionBits).BitsAs(kSingle); }

// For |x| < 87, or NaN.
Value ModestExp(const Value& x) {
  const auto [n, near_one] = Reduced(x);
  return near_one * PowerOfTwo(n);
}

Value Exp(const Value& x) {
  constexpr double kVanishes = -104;
  constexpr double kOverflows = 89;
  // Results that vanish are not computed, as an underflow is slow on many CPUs.
  const Value vanishes = x < kVanishes;
  const auto [n, near_one] =
      Reduced(vanishes.Pick(x.Like(0), (x > kOverflows).Pick(x.Like(kOverflows), x)));
  // In two factors, since 2^n alone may be out of range.
  const Value half = n >> 1;
  const Value partly = near_one * PowerOfTwo(half);
  return vanishes.Pick(x.Like(0), partly * PowerOfTwo(n - half));
}

// |x| = 2^exponent (1 + excess), with 1 + excess between sqrt(1/2) and sqrt(2).
struct Binade {
  Value exponent;
  Value excess;
};

Binade BinadeOf(const Value& x) {
  constexpr int kRootOfHalfBits = 0x3f3504f3;
  const Value is_denormal = Magnitude(x) < 0x1p-126;
  const Value bits = MagnitudeBits(is_denormal.Pick(x * 0x1p23, x)) - kRootOfHalfBits;
  const Value exponent = (bits >> kFractionBits).As(kSingle);
  const Value fraction = ((bits & ((1 << kFractionBits) - 1)) + kRootOfHalfBits).BitsAs(kSingle);
  return {is_denormal.Pick(exponent - kFractionBits, exponent), fraction - 1};
}

Value Log(const Value& x) {
  const auto [exponent, excess] = BinadeOf(x);
  const Value s = excess / (excess + 2);
  const Value square = s * s;
  // As 2 s = excess - s * excess, the leading term is exact.
  const Value deficit = s * (excess - square * LogSeries(square, 4)) - exponent * kLn2Tail;
  const Value finite = exponent * kLn2Head + (excess - deficit);
  const Value not_positive = x.Equals(0).Pick(x.Like(-kInfinity), kNan);
  return (x > 0).Pick((x < kInfinity).Pick(finite, x), not_positive);
}

Value Sigmoid(const Value& x) {
  const Value small = Exp(Magnitude(x) * -1);
  // In float32, the sum's rounding would take the error past the bound.
  return ((x < 0).Pick(small, 1).As(kDouble) / (small.As(kDouble) + 1)).As(kSingle);
}

// The coefficients of the next two are minimax fits, weighted by their effect on the result.
Value Tanh(const Value& x) {
  const Value size = (Magnitude(x) > 10).Pick(x.Like(10), Magnitude(x));
  const Value square = size * size;
  const Value bend =
      Polynomial(square, {-0.3333328, 0.13331442, -0.053739637, 0.020638805, -0.0057046427});
  const Value small = ModestExp(size * -2);
  const Value far = small * -2 / (small + 1) + 1;
  return Flipped((size < 0.625).Pick(bend * square * size + size, far), x.BitsAs(kWord));
}

Value Erf(const Value& x) {
  const Value size = (Magnitude(x) > 4).Pick(x.Like(4), Magnitude(x));
  const Value gain = Polynomial(size * size, {0.12837915, -0.37612498, 0.11281846, -0.026767697,
                                              0.004994789, -0.00059991697});
  const Value log_of_rest = Polynomial(size - 1, {-1.8496054, -2.6389678, -0.843111, -0.041514516,
                                                  0.009890771, -0.0018100156, 0.00017735438});
  const Value far = x.Like(1) - ModestExp(log_of_rest);
  return Flipped((size < 0.92).Pick(gain * size + size, far), x.BitsAs(kWord));
}

// +-sin(r), with |r| <= pi / 2. A huge angle needs more digits of pi, so it goes to the C library.
Value Wave(const Value& x, const std::string& name, std::string& declarations) {
  constexpr int kHuge = 1 << 20;
  const bool is_cosine = name == "cos";
  const Value is_modest = Magnitude(x) < kHuge;
  const Value angle = is_modest.Pick(x, 0).As(kDouble);
  const Value n = Floor(angle * M_1_PI + (is_cosine ? 1 : 0.5), kHuge);
  const Value turns = is_cosine ? n.As(kDouble) - 0.5 : n.As(kDouble);
  const Value r = angle - turns * kPiHead - turns * kPiTail;
  const Value sine = r * Polynomial(r * r * -1, InverseFactorials(1, 2, 7));
  const Value modest = Flipped(sine.As(kSingle), n << 31);
  is_modest.ReturnIfAll(modest);
  return is_modest.Pick(modest, x.Through(name, declarations));
}

// e^(y log |x|), in float64. Where the product is NaN, as 0 times infinity, it gives 1.
Value PowerOfMagnitude(const Value& x, const Value& y) {
  constexpr int kOutOfRange = 128;
  const auto [exponent, excess] = BinadeOf(x);
  const Value size = Magnitude(x);
  const Value whole = (size > 0).Pick((size < kInfinity).Pick(exponent, kInfinity), -kInfinity);
  const Value s = excess.As(kDouble) / (excess.As(kDouble) + 2);
  const Value square = s * s;
  const Value log = whole.As(kDouble) * M_LN2 + s * (square * LogSeries(square, 6) + 2);
  const Value product = y.As(kDouble) * log;
  const Value t = (product > -kOutOfRange)
                      .Pick((product < kOutOfRange).Pick(product, kOutOfRange),
                            product.IsNan().Pick(product.Like(0), -kOutOfRange));
  const Value n = Floor(t * M_LOG2E + 0.5, 2 * kOutOfRange);
  const Value power = ((n + 1023).As(tir::kInt64) << 52).BitsAs(kDouble);
  return (Polynomial(t - n.As(kDouble) * M_LN2, InverseFactorials(0, 1, 9)) * power).As(kSingle);
}

Value Power(const Value& x, const Value& y) {
  const Value size = PowerOfMagnitude(x, y);
  // From 2^24 on, every float32 is even.
  const Value modest = (Magnitude(y) < 0x1p24).Pick(Magnitude(y), 0);
  const Value count = modest.As(kWord);
  const Value root = (x < 0).Pick((x > -kInfinity).Pick(x.Like(kNan), size), size);
  const Value number =
      (count.As(kSingle) < modest).Pick(root, Flipped(size, x.BitsAs(kWord) & (count << 31)));
  return x.IsNan().Pick(y.Equals(0).Pick(x.Like(1), kNan),
                        y.IsNan().Pick(x.Equals(1).Pick(x, kNan), number));
}

using OfOne = Value (*)(const Value&);

const std::map<std::string, OfOne>& PlainFunctions() {
  static const std::map<std::string, OfOne> kFunctions{
      {"exp", Exp}, {"log", Log}, {"tanh", Tanh}, {"sigmoid", Sigmoid}, {"erf", Erf}};
  return kFunctions;
}

std::string Definition(const std::string& name, const std::string& symbol, tir::DataType dtype) {
  std::string body;
  std::string declarations;
  const Value x(body, dtype, "%x");
  const Value y(body, dtype, "%y");
  const auto plain = PlainFunctions().find(name);
  const Value result = plain != PlainFunctions().end() ? plain->second(x)
                       : name == "pow"                 ? Power(x, y)
                                                       : Wave(x, name, declarations);
  const std::string parameters = name == "pow" ? x.Typed() + ", " + y.Typed() : x.Typed();
  return declarations + "define " + x.Type() + " @" + symbol + "(" + parameters + ") { " + body +
         "ret " + result.Typed() + " } ";
}

// LLVM makes these powers a product, a quotient or a square root.
bool IsPlainPower(const tir::Expr& exponent) {
  if (exponent.kind() == tir::Kind::kBroadcast) return IsPlainPower(tir::BroadcastValue(exponent));
  const double value = exponent.AsFloat().value_or(kNan);
  return value == -1 || value == 0 || value == 0.5 || value == 1 || value == 2;
}

}  // namespace
}  // namespace formula

bool HasVectorFormula(const tir::Call& call) {
  const tir::DataType element = call.dtype().WithLanes(1);
  if (!(element == formula::kSingle || element == tir::DataType::Float(16))) return false;
  const std::string name = call.short_name();
  if (name == "pow") return !formula::IsPlainPower(call.arguments().at(1));
  return name == "sin" || name == "cos" || formula::PlainFunctions().count(name) != 0;
}

tir::Stmt WithVectorMath(const tir::Stmt& code) {
  std::map<std::string, std::string> definitions;
  const auto replace = [&definitions](const tir::Node& node) -> tir::Node {
    const auto call = node.As<tir::Call>();
    if (!call || !HasVectorFormula(*call)) return node;
    const std::string name = call->short_name();
    const tir::DataType dtype = formula::kSingle.WithLanes(call->dtype().lanes());
    const bool is_rough_in_tvm = name == "tanh" || name == "sigmoid" || name == "erf";
    if (dtype.lanes() == 1 && !is_rough_in_tvm) return node;
    const std::string symbol = "padsched_" + name + "_" + dtype.Name();
    if (definitions.count(symbol) == 0)
      definitions[symbol] = formula::Definition(name, symbol, dtype);
    std::vector<tir::Expr> operands;
    for (const tir::Expr& operand : call->arguments())
      operands.push_back(tir::Cast(dtype, operand));
    return tir::Cast(call->dtype(), tir::CallPure(symbol, operands));
  };
  auto result = tir::RewriteUpwards(code, replace).To<tir::Stmt>();
  for (const auto& [symbol, text] : definitions) result = tir::WithLlvmImport(text, result);
  return result;
}

}  // namespace padsched
