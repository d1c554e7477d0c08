#include "core/injective.h"

#include <gtest/gtest.h>

#include <set>

#include "brute_force.h"

namespace padsched::core {
namespace {

bool Collides(const Expr& index, int64_t rows, int64_t columns) {
  std::set<int64_t> places;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) places.insert(Evaluate(index, {{kI, i}, {kJ, j}}));
  }
  return static_cast<int64_t>(places.size()) < rows * columns;
}

TEST(CollidingAxis, NeverMissesACollision) {
  const std::vector<Iterator> axes{{kI, {0, 3}}, {kJ, {0, 6}}};
  int proved = 0;
  for (int64_t a = -7; a <= 7; ++a) {
    for (int64_t b = -3; b <= 3; ++b) {
      for (const Expr& index : {I() * a + J() * b, I() * J() * a + J() * b,
                                I() * a + FloorDiv(J(), 2) * b + FloorMod(J(), 2)}) {
        if (CollidingAxis({index}, axes, Facts())) continue;
        ++proved;
        EXPECT_FALSE(Collides(index, 3, 6)) << Show(index);
      }
    }
  }
  EXPECT_GE(proved, 12);  // The linear ones in which one stride spans the other axis.
}

TEST(CollidingAxis, TakesSymbolicStridesApart) {
  constexpr SymbolId kK = 3;
  const Expr k = Expr::Symbol(kK);
  const std::vector<Iterator> axes{{kK, {0, 5}}, {kI, {0, N() + 1}}, {kJ, {0, N() + 2}}};
  EXPECT_FALSE(CollidingAxis({(k * (N() + 1) + I()) * (N() + 2) + J()}, axes, Facts()));
  EXPECT_TRUE(CollidingAxis({(k * (N() + 1) + I()) * (N() + 1) + J()}, axes, Facts()));
  EXPECT_TRUE(CollidingAxis({(k * N() + I()) * (N() + 2) + J()}, axes, Facts()));
}

}  // namespace
}  // namespace padsched::core
