// Evaluates core expressions directly, and draws random ones, to check the core against.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <string>

#include "core/format.h"
#include "core/nest.h"

namespace padsched::core {

using Point = std::map<SymbolId, int64_t>;

constexpr SymbolId kI = 0;
constexpr SymbolId kJ = 1;
constexpr SymbolId kN = 2;

inline Expr I() { return Expr::Symbol(kI); }
inline Expr J() { return Expr::Symbol(kJ); }
inline Expr N() { return Expr::Symbol(kN); }

template <typename T>
std::string Show(const T& value) {
  return Format(value, [](SymbolId id) { return std::string(1, std::string("ijn").at(id)); });
}

// Shares no code with the core. Dividing by zero gives 0, and is for the caller to avoid.
inline int64_t Compute(Op op, int64_t a, int64_t b) {
  if (op == Op::kProduct) return a * b;
  if (op == Op::kMin) return std::min(a, b);
  if (op == Op::kMax) return std::max(a, b);
  if (b == 0) return 0;
  const auto floored =
      static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
  if (op == Op::kFloorDiv) return floored;
  if (op == Op::kFloorMod) return a - (floored * b);
  return op == Op::kTruncDiv ? a / b : a % b;
}

inline bool Holds(const Cond& cond, const Point& point);

inline int64_t Evaluate(const Expr& expr, const Point& point) {
  int64_t sum = expr.constant();
  for (const auto& [atom, coefficient] : expr.terms()) {
    if (atom->op == Op::kSymbol) {
      sum += coefficient * point.at(atom->symbol);
    } else if (atom->op == Op::kSelect) {
      sum += coefficient * Evaluate(Holds(atom->cond, point) ? atom->a : atom->b, point);
    } else {
      sum += coefficient * Compute(atom->op, Evaluate(atom->a, point), Evaluate(atom->b, point));
    }
  }
  return sum;
}

inline bool Holds(const Cond& cond, const Point& point) {
  if (cond.kind() == Cond::Kind::kNonNegative) return Evaluate(cond.expr(), point) >= 0;
  const auto holds = [&point](const Cond& part) { return Holds(part, point); };
  return cond.kind() == Cond::Kind::kAll
             ? std::all_of(cond.parts().begin(), cond.parts().end(), holds)
             : std::any_of(cond.parts().begin(), cond.parts().end(), holds);
}

// A random expression, with a way to compute it that does not go through the core's constructors.
struct Drawn {
  Expr expr;
  std::function<int64_t(const Point&)> compute;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

  // Divisors are never zero, given `n >= 1`.
  Drawn Expression(int depth) {
    if (depth == 0) return Linear();
    const Drawn a = Expression(depth - 1);
    const auto op = static_cast<Op>(Between(0, static_cast<int64_t>(Op::kSelect)));
    const bool divides = op >= Op::kFloorDiv && op <= Op::kTruncMod;
    const Drawn b = divides ? Divisor() : Expression(op == Op::kProduct ? 0 : depth - 1);
    if (op == Op::kSymbol)
      return {a.expr - b.expr, [=](const Point& p) { return a.compute(p) - b.compute(p); }};
    if (op != Op::kSelect) {
      return {Apply(op, a.expr, b.expr),
              [=](const Point& p) { return Compute(op, a.compute(p), b.compute(p)); }};
    }
    // Comparing the branches themselves exercises the rewrite into min and max.
    const bool own = Between(0, 1) == 1;
    const Drawn left = own ? a : Linear();
    const Drawn right = own ? b : Linear();
    const int64_t margin = Between(-2, 2);
    return {Select(Less(left.expr + margin, right.expr), a.expr, b.expr), [=](const Point& p) {
              return left.compute(p) + margin < right.compute(p) ? a.compute(p) : b.compute(p);
            }};
  }

 private:
  Drawn Linear() {
    const int64_t i = Between(-2, 2);
    const int64_t j = Between(-1, 1) * Between(0, 1);
    const int64_t n = Between(-1, 2) * Between(0, 1);
    const int64_t constant = Between(-6, 6);
    return {I() * i + J() * j + N() * n + constant, [=](const Point& p) {
              return (p.at(kI) * i) + (p.at(kJ) * j) + (p.at(kN) * n) + constant;
            }};
  }

  Drawn Divisor() {
    const int64_t scale = Between(1, 4) * (Between(0, 5) == 0 ? -1 : 1);
    if (Between(0, 1) == 0) return {scale, [=](const Point&) { return scale; }};
    return {N() * scale, [=](const Point& p) { return p.at(kN) * scale; }};
  }

  std::mt19937 engine_;
};

// Calls `visit` for each point of a small box that satisfies `cond`.
template <typename Visit>
void ForEachPoint(const Cond& cond, const Visit& visit) {
  for (int64_t n = 1; n <= 6; ++n) {
    for (int64_t i = -8; i <= 14; ++i) {
      for (int64_t j = 0; j <= 2; ++j) {
        const Point point{{kI, i}, {kJ, j}, {kN, n}};
        if (Holds(cond, point)) visit(point);
      }
    }
  }
}

// The nest of `for i in range(extent): y[i] = x[index] if guard else 0`.
inline Nest PadNest(const Expr& extent, const Expr& index, const Cond& guard = Cond()) {
  return {{{kI, {0, extent}}},
          {{Select(guard, 1, 0), Cond(), {kI}}, {index, guard, {kI}}},
          {{{I()}, Cond(), false, true, {kI}}, {{index}, guard, false, false, {kI}}},
          {},
          {{kN, 1000}}};
}

inline Expr Abs(const Expr& value) { return Select(GreaterEqual(value, 0), value, -value); }

}  // namespace padsched::core
