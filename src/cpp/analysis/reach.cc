#include "analysis/reach.h"

#include <algorithm>

#include "analysis/chain.h"
#include "core/checked.h"
#include "core/residue.h"
#include "core/simplify.h"
#include "lift/refusal.h"

namespace padsched {

Reach Reach::Through(const Reach& step) const {
  const auto moved = [&step](int64_t place, int64_t by) {
    return core::CheckedAdd(core::CheckedMul(place, step.scale), by);
  };
  return {moved(scale, 0), moved(first, step.first), moved(last, step.last)};
}

std::optional<Reach> Reach::Joined(const Reach& other) const {
  if (scale != other.scale) return std::nullopt;
  return Reach{scale, std::min(first, other.first), std::max(last, other.last)};
}

core::Facts Inside(const BlockAnalysis& stage) {
  core::Cond inside;
  for (const core::Iterator& iterator : stage.survey.nest.iterators)
    inside = inside && iterator.InRange();
  return stage.facts.With(inside);
}

core::Facts InInterior(const BlockAnalysis& stage) {
  core::Facts facts = Inside(stage);
  for (const core::Expr& constraint : stage.interior.constraints())
    facts = facts.With(core::Cond::NonNegative(constraint));
  return facts;
}

std::vector<StageRead> ReadsBetween(const std::vector<BlockAnalysis>& stages) {
  std::vector<StageRead> reads;
  for (size_t consumer = stages.size(); consumer-- > 0;) {
    const Survey& survey = stages[consumer].survey;
    core::Simplifier in_interior(InInterior(stages[consumer]));
    for (size_t i = 0; i < survey.buffers.size(); ++i) {
      for (size_t producer = 0; producer < consumer; ++producer) {
        if (!survey.buffers[i].SameAs(OutputOf(stages[producer]))) continue;
        StageRead& read = reads.emplace_back(StageRead{producer, consumer, {}, {}});
        for (const auto& index : survey.nest.accesses[i].indices) {
          if (!index) throw Refusal("it gathers");
          read.indices.push_back(*index);
          read.interior.push_back(in_interior(*index));
        }
      }
    }
  }
  return reads;
}

std::optional<Reach> StepAlong(const core::Expr& index, const BlockAnalysis& stage, size_t axis) {
  const core::Iterator& along = stage.axes[axis];
  const int64_t slope = index.Slope(along.symbol).value_or(0);
  if (slope < 1) return std::nullopt;
  const auto [least, most] = Inside(stage).Bounds(index - along.Value() * slope);
  if (!least || !most) return std::nullopt;
  return Reach{slope, *least, *most};
}

bool LiesWithin(const core::Expr& index, const core::Expr& size, const core::Interval& held,
                int64_t short_size, const core::Facts& facts) {
  const auto holds = [&](const core::Cond& kind) {
    const core::Facts known = facts.With(kind);
    return known.Proves(core::GreaterEqual(0, held.begin) && core::GreaterEqual(held.end, size)) ||
           known.Proves(held.Contains(core::Simplify(index, known)));
  };
  const core::Cond is_long = core::Less(short_size, size);
  return holds(is_long) && holds(!is_long);
}

bool GoesRound(const StageRead& read, size_t axis, const core::Expr& period,
               const core::Iterator& along, bool is_consumer_a_ring) {
  const core::Expr lap = along.range.end * read.interior[axis].Coefficient(along.symbol);
  return core::AreCongruent(read.indices[axis], read.interior[axis], period) &&
         (!is_consumer_a_ring || core::AreCongruent(lap, 0, period));
}

}  // namespace padsched
