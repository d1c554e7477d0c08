#include "core/cut.h"

#include <gtest/gtest.h>

#include "brute_force.h"
#include "core/cost_model.h"
#include "core/ordinary_sizes.h"
#include "core/read_bounds.h"
#include "core/regions.h"
#include "core/residue.h"
#include "core/simplify.h"

namespace padsched::core {
namespace {

Facts Sizes() { return Facts().With(GreaterEqual(N(), 0)); }

std::vector<std::optional<Cut>> CutsOf(const Nest& nest) {
  const Interior interior(nest);
  return CutAxes(nest.iterators, interior.constraints(), interior, Sizes());
}

std::string InteriorOf(const Nest& nest) {
  const auto cut = CutsOf(nest)[0];
  return cut ? Show(cut->interior.begin) + ":" + Show(cut->interior.end) : "no cut";
}

TEST(Interior, IsTheCopyInEveryMode) {
  for (const Expr& size : {Expr(3), Expr(4), Expr(9), N()}) {
    for (int64_t before = 0; before <= 2; ++before) {
      for (int64_t after = 1; after <= 2; ++after) {
        const Expr extent = size + before + after;
        const Expr i = I() - before;
        const std::string expected = Show(Expr(before)) + ":" + Show(size + before);
        EXPECT_EQ(InteriorOf(PadNest(extent, i, Interval{0, size}.Contains(i))), expected);
        for (const Expr& index :
             {Max(0, Min(i, size - 1)), size - 1 - Abs(size - 1 - Abs(i)),
              Min(Max(i, -i - 1), size * 2 - 1 - i), FloorMod(i, size), TruncMod(i + size, size)}) {
          EXPECT_EQ(InteriorOf(PadNest(extent, index)), expected) << Show(index);
        }
      }
    }
  }
}

TEST(Residue, TellsAWrapFromOtherBoundaries) {
  for (const Expr& size : {Expr(9), N(), N() * 2 + 1}) {
    const Expr i = I() - 2;
    const Expr wrapped = Select(Less(i, 0), i + size, Select(Less(i, size), i, i - size));
    for (const Expr& index : {i, FloorMod(i, size), TruncMod(i + size, size), wrapped}) {
      EXPECT_TRUE(AreCongruent(index, i, size)) << Show(index);
      EXPECT_FALSE(AreCongruent(index, i + 1, size)) << Show(index);
    }
    for (const Expr& index : {Max(i, 0), Max(i, -i), FloorMod(i, size + 1), i + N() * 3 + 1})
      EXPECT_FALSE(AreCongruent(index, i, size)) << Show(index);
  }
}

TEST(Interior, IsFoundInAPadThatIsMostlyEdge) {
  EXPECT_EQ(InteriorOf(PadNest(1003, Max(0, Min(I() - 1000, 2)))), "1000:1003");
  EXPECT_EQ(InteriorOf(PadNest(1003, I() - 2, Interval{2, 3}.Contains(I()))), "2:3");
}

TEST(Interior, FollowsAnIndexThatIsUpsampledFirst) {
  EXPECT_EQ(InteriorOf(PadNest(20, Max(0, Min(FloorDiv(I(), 2) - 1, 7)))), "2:18");
}

TEST(Cut, PartsTileTheRangeAtEverySize) {
  unsigned cuts = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Dice dice(seed);
    const Iterator axis{kI, {dice.Between(-2, 2), N() * dice.Between(0, 2) + dice.Between(-3, 2)}};
    const std::vector<Expr> constraints{dice.Expression(0).expr, dice.Expression(0).expr};
    const auto cut = CutIterator(axis, constraints, {{kJ, {0, 3}}}, Sizes());
    if (!cut) continue;
    ++cuts;
    ForEachPoint(Cond(), [&](const Point& point) {
      int owners = 0;
      for (const Part& part : cut->parts) {
        ASSERT_GE(Evaluate(part.range.Extent(), point), 0);
        ASSERT_EQ(Holds(part.range.Contains(I()), point), Holds(part.holds, point))
            << Show(part.holds);
        owners += static_cast<int>(Holds(part.holds, point));
      }
      ASSERT_EQ(owners, static_cast<int>(Holds(axis.InRange(), point)));
    });
  }
  EXPECT_GT(cuts, 300U);
}

TEST(Cut, ATileIsInteriorOnlyIfAllOfItIs) {
  const auto cut =
      CutIterator({kI, {0, 8}}, {I() * 8 + J() - 1, 56 - I() * 8 - J()}, {{kJ, {0, 8}}}, Facts());
  EXPECT_EQ(cut ? Show(cut->interior.begin) + ":" + Show(cut->interior.end) : "", "1:7");
}

std::optional<std::vector<Region>> Plan(size_t axes, Policy policy) {
  std::vector<AxisCut> cuts;
  for (size_t axis = 0; axis < axes; ++axis) {
    const Iterator iterator{static_cast<SymbolId>(axis), {0, 3}};
    const auto cut =
        CutIterator(iterator, {iterator.Value() - 1, 1 - iterator.Value()}, {}, Facts());
    cuts.push_back({axis, cut.value_or(Cut()), policy});
  }
  return PlanRegions(cuts);
}

TEST(Regions, AreDisjointAndCoverTheSpace) {
  for (const auto& [policy, count] :
       {std::pair(Policy::kAuto, 7U), std::pair(Policy::kAlways, 27U)}) {
    const std::vector<Region> regions = Plan(3, policy).value_or(std::vector<Region>());
    EXPECT_EQ(regions.size(), count);
    for (int64_t cell = 0; cell < 27; ++cell) {
      const Point point{{0, cell / 9}, {1, cell / 3 % 3}, {2, cell % 3}};
      const auto holds = [&point](const Region& region) { return Holds(region.Holds(), point); };
      EXPECT_EQ(std::count_if(regions.begin(), regions.end(), holds), 1);
    }
  }
}

TEST(Regions, StopAtTheLimit) {
  EXPECT_TRUE(Plan(6, Policy::kAlways));
  EXPECT_FALSE(Plan(7, Policy::kAlways));
}

TEST(ReadBounds, AgreeWithBruteForceOnASingleMirror) {
  for (int64_t size = 1; size <= 5; ++size) {
    for (int64_t width = 1; width <= 6; ++width) {
      const Expr i = I() - width;
      const Expr index = Select(GreaterEqual(i, size), 2 * size - 2 - i, Abs(i));
      const Nest nest = PadNest(size + (2 * width), index);
      bool strays = false;
      for (int64_t at = 0; at < size + (2 * width); ++at)
        strays |= !Holds(Interval{0, size}.Contains(index), {{kI, at}});
      const auto checks =
          UnprovedReads(nest.accesses[1], {size}, nest.iterators, CutsOf(nest), Facts());
      EXPECT_EQ(std::any_of(checks.begin(), checks.end(),
                            [](const ReadCheck& c) { return c.always_fails; }),
                strays);
    }
  }
}

TEST(OrdinarySizes, StartWhereAReflectionStopsBouncing) {
  const Nest nest = PadNest(N() + 10, N() - 1 - Abs(N() - 1 - Abs(I() - 5)));
  EXPECT_EQ(Show(OrdinarySizes(nest, nest.iterators, CutsOf(nest), Interior(nest), Sizes())),
            "n >= 6");
}

TEST(CostModel, CutsALongRowAndNotATinyOne) {
  for (const auto& [size, pays] : {std::pair(1000, true), std::pair(4, false)}) {
    const Nest nest = PadNest(size + 2, Max(0, Min(I() - 1, size - 1)));
    const LoopToJudge loop{&nest, Facts(), Interval{1, size + 1}.Contains(I()), Cond(), size, 1,
                           false, {}};
    EXPECT_EQ(JudgeCut(loop, Interior(nest), Machine()).cut, pays) << size;
  }
}

}  // namespace
}  // namespace padsched::core
