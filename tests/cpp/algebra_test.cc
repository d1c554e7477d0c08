#include <gtest/gtest.h>

#include "brute_force.h"
#include "core/branchless.h"
#include "core/checked.h"
#include "core/simplify.h"

namespace padsched::core {
namespace {

constexpr unsigned kDraws = 1500;

Cond RandomRange(Dice& dice) {
  const Expr end = N() * dice.Between(0, 2) + dice.Between(-1, 5);
  return Interval{dice.Between(-4, 4), end}.Contains(I()) && Interval{0, 3}.Contains(J()) &&
         Less(0, N());
}

TEST(Expr, ConstructorsKeepEveryValue) {
  for (unsigned seed = 0; seed < kDraws; ++seed) {
    const Drawn drawn = Dice(seed).Expression(3);
    const Expr recovered = RecoverRemainders(drawn.expr);
    ForEachPoint(Cond(), [&](const Point& point) {
      ASSERT_EQ(Evaluate(drawn.expr, point), drawn.compute(point)) << Show(drawn.expr);
      ASSERT_EQ(Evaluate(recovered, point), drawn.compute(point)) << Show(drawn.expr);
    });
  }
}

TEST(Expr, EqualFormsCompareEqual) {
  EXPECT_EQ((I() + 1) - I(), Expr(1));
  EXPECT_EQ(I() * (N() * J()), (J() * I()) * N());
  EXPECT_EQ(Abs(I() - 2), Max(2 - I(), I() - 2));
  EXPECT_EQ(RecoverRemainders(I() - FloorDiv(I(), N()) * N()), FloorMod(I(), N()));
}

TEST(Expr, OverflowThrowsRatherThanWraps) {
  const Expr large = I() * (int64_t{1} << 62);
  EXPECT_THROW(large * 4, Overflow);
  EXPECT_THROW(large + large, Overflow);
}

TEST(Facts, ProveOnlyWhatHolds) {
  unsigned proved = 0;
  for (unsigned seed = 0; seed < kDraws; ++seed) {
    Dice dice(seed);
    const Cond known = RandomRange(dice);
    const Expr value = dice.Expression(2).expr;
    const Facts facts = Facts().With(known);
    const bool is_proved = facts.Proves(GreaterEqual(value, 0));
    const bool is_empty = facts.IsContradictory();
    const ConstantBounds bounds = facts.Bounds(value);
    proved += static_cast<unsigned>(is_proved && !is_empty);
    ForEachPoint(known, [&](const Point& point) {
      const int64_t actual = Evaluate(value, point);
      ASSERT_FALSE(is_empty) << Show(known);
      ASSERT_TRUE(!is_proved || actual >= 0) << Show(value) << " where " << Show(known);
      ASSERT_GE(actual, bounds.min.value_or(actual)) << Show(value);
      ASSERT_LE(actual, bounds.max.value_or(actual)) << Show(value);
    });
  }
  EXPECT_GT(proved, kDraws / 10);
}

TEST(Facts, AGuardedDivisionSaysNothingOfItsDivisor) {
  const Facts facts =
      Facts().With(GreaterEqual(N(), 0) && Equal(J(), Select(Less(0, N()), FloorMod(I(), N()), 0)));
  EXPECT_FALSE(facts.Proves(Less(0, N())));
}

TEST(Simplify, KeepsEveryValueWhereTheFactsHold) {
  for (unsigned seed = 0; seed < kDraws; ++seed) {
    Dice dice(seed);
    const Cond known = RandomRange(dice);
    const Drawn drawn = dice.Expression(3);
    const Expr simplified = Simplify(drawn.expr, Facts().With(known));
    const Expr branchless = Branchless(drawn.expr, Facts().With(known));
    ForEachPoint(known, [&](const Point& point) {
      ASSERT_EQ(Evaluate(simplified, point), drawn.compute(point))
          << Show(drawn.expr) << " where " << Show(known);
      ASSERT_EQ(Evaluate(branchless, point), drawn.compute(point))
          << Show(drawn.expr) << " where " << Show(known);
    });
  }
}

TEST(Simplify, SeesThroughAnUnpaddedAxisOfSymbolicSize) {
  const Facts facts = Facts().With(Interval{0, N()}.Contains(I()));
  for (const Expr& index : {Max(0, Min(I(), N() - 1)), N() - 1 - Abs(N() - 1 - Abs(I())),
                            FloorMod(I() + N(), N()), TruncMod(I() + N(), N())}) {
    EXPECT_EQ(Show(Simplify(index, facts)), "i") << Show(index);
  }
}

TEST(Branchless, RemovesADivisionOnlyWithinThreePeriods) {
  const Facts facts = Facts().With(Interval{0, N() + 4}.Contains(I()));
  const Expr wrap = FloorMod(I() - 2, N());
  EXPECT_FALSE(MayDivideByZero(Branchless(wrap, facts.With(GreaterEqual(N(), 2))), Facts()));
  EXPECT_EQ(Branchless(wrap, facts.With(GreaterEqual(N(), 1))), wrap);
}

}  // namespace
}  // namespace padsched::core
