#include "kernel/cpu/strip_plan.h"

#include <algorithm>

#include "core/checked.h"
#include "core/residue.h"
#include "core/simplify.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

// Rows that are computed twice call for a strip this many times as large.
constexpr int64_t kOverlapGrowth = 3;
constexpr int64_t kRowsPerOverlap = 6;
constexpr int64_t kFewestRows = 8;
constexpr int64_t kRowGroup = 4;
// Planes of symbolic size are taken to be large if there are this few, and else to be small.
constexpr int64_t kShortAxis = 64;

core::Facts Inside(const BlockAnalysis& stage) { return stage.facts.With(stage.InDomain()); }

size_t RankOf(const BlockAnalysis& stage) { return OutputOf(stage).shape().size(); }

std::vector<StageRead> ReadsBetween(const std::vector<BlockAnalysis>& stages) {
  std::vector<StageRead> reads;
  for (size_t consumer = stages.size(); consumer-- > 0;) {
    const Survey& survey = stages[consumer].survey;
    for (size_t i = 0; i < survey.buffers.size(); ++i) {
      for (size_t producer = 0; producer < consumer; ++producer) {
        if (!survey.buffers[i].SameAs(OutputOf(stages[producer]))) continue;
        StageRead& read = reads.emplace_back(StageRead{producer, consumer, {}, 0});
        for (const auto& index : survey.nest.accesses[i].indices) {
          if (!index) throw Refusal("it gathers");
          read.indices.push_back(*index);
        }
      }
    }
  }
  return reads;
}

class StripPlanner {
 public:
  StripPlanner(const std::vector<BlockAnalysis>& stages, int64_t bytes)
      : stages_(&stages), last_(&stages.back()), bytes_(bytes) {
    plan_.reads = ReadsBetween(stages);
  }

  StripPlan Plan() {
    while (IsPlaneAxis(plan_.axis)) ++plan_.axis;
    FindReaches();
    ChooseRows();
    const auto is_single = [](const core::Iterator& axis) { return axis.range.end == 1; };
    const auto planes = last_->axes.begin();
    if (is_single(plan_.strip) &&
        std::all_of(planes, planes + static_cast<std::ptrdiff_t>(plan_.axis), is_single))
      throw Refusal("one strip would hold all of its rows");
    // Consumers come first, so it is known of each whether it is a ring itself.
    for (const StageRead& read : plan_.reads) {
      Reach& reach = plan_.reaches[read.producer];
      reach.is_ring = reach.is_ring || plan_.reaches[read.consumer].is_ring || !LiesInStrip(read);
    }
    for (const StageRead& read : plan_.reads) {
      if (plan_.reaches[read.producer].is_ring && !GoesRound(read))
        throw Refusal("a read may leave its strip");
    }
    FindEnds();
    return plan_;
  }

 private:
  const BlockAnalysis& Stage(size_t i) const { return (*stages_)[i]; }

  // Of what passes between the stages, for one position along `axis`.
  int64_t BytesOfStep(size_t axis) const {
    double total = 0;
    for (size_t i = 0; i + 1 < stages_->size(); ++i) {
      double bytes = OutputOf(Stage(i)).element_type().bits() / 8.0;
      for (size_t inner = axis + 1; inner < RankOf(Stage(i)); ++inner)
        bytes *= static_cast<double>(Stage(i).interior.Sample(Stage(i).axes[inner].range.end));
      total += bytes;
    }
    return static_cast<int64_t>(std::clamp(total, 1.0, 1e15));
  }

  // Whether a strip should take one position of it, and can.
  bool IsPlaneAxis(size_t axis) const {
    const auto is_shared = [&](const BlockAnalysis& stage) {
      return axis + 1 < RankOf(stage) && stage.axes[axis].range.end == last_->axes[axis].range.end;
    };
    const auto stays = [&](const StageRead& read) {
      const BlockAnalysis& consumer = Stage(read.consumer);
      return Inside(consumer).Proves(core::Equal(read.indices[axis], consumer.axes[axis].Value()));
    };
    if (!std::all_of(stages_->begin(), stages_->end(), is_shared) ||
        !std::all_of(plan_.reads.begin(), plan_.reads.end(), stays))
      return false;
    const auto extent = last_->axes[axis].range.end.AsConstant();
    if (extent && !OutputOf(*last_).HasFixedShape()) return *extent <= kShortAxis;
    return extent == 1 || BytesOfStep(axis) > bytes_ / kRowGroup;
  }

  // A guess from the interior, for LiesInStrip to prove at the edges too.
  void FindReaches() {
    std::vector<std::optional<Reach>> reaches(stages_->size());
    reaches.back() = Reach{};
    for (StageRead& read : plan_.reads) {
      const BlockAnalysis& consumer = Stage(read.consumer);
      core::Facts interior = Inside(consumer);
      for (const core::Expr& constraint : consumer.interior.constraints())
        interior = interior.With(core::Cond::NonNegative(constraint));
      const core::Iterator& row = consumer.axes[plan_.axis];
      const core::Expr index = core::Simplify(read.indices[plan_.axis], interior);
      read.interior_row = index;
      const int64_t slope = index.Slope(row.symbol).value_or(0);
      const auto [least, most] = Inside(consumer).Bounds(index - row.Value() * slope);
      const std::optional<Reach>& own = reaches[read.consumer];
      if (slope < 1 || !least || !most || !own) throw Refusal("it reads no window of rows");
      const auto moved = [slope](int64_t place, int64_t by) {
        return core::CheckedAdd(core::CheckedMul(place, slope), by);
      };
      const Reach needed{moved(own->scale, 0), moved(own->first, *least), moved(own->last, *most)};
      const Reach known = reaches[read.producer].value_or(needed);
      if (known.scale != needed.scale) throw Refusal("its consumers differ in stride");
      reaches[read.producer] = Reach{needed.scale, std::min(known.first, needed.first),
                                     std::max(known.last, needed.last)};
    }
    for (const auto& reach : reaches) {
      if (!reach) throw Refusal("no later stage reads it");
      plan_.reaches.push_back(*reach);
    }
  }

  void ChooseRows() {
    int64_t overlap = 0;
    for (const Reach& reach : plan_.reaches)
      overlap = std::max(overlap, (reach.last - reach.first + 1) / reach.scale - 1);
    const int64_t bytes = overlap > 0 ? kOverlapGrowth * bytes_ : bytes_;
    int64_t rows = std::max({bytes / BytesOfStep(plan_.axis), kRowsPerOverlap * overlap,
                             OutputOf(*last_).HasFixedShape() ? kRowGroup : kFewestRows});
    const core::Expr& height = last_->axes[plan_.axis].range.end;
    if (const int64_t fixed = height.AsConstant().value_or(0); fixed > 0) {
      const int64_t strips = std::max<int64_t>(fixed / rows, 1);
      rows = core::CeilDiv(fixed, strips);
    }
    plan_.rows = core::CeilDiv(rows, kRowGroup) * kRowGroup;
    const tir::Var counter = tir::Var::Make("strip", tir::DataType::Int(64));
    plan_.strip = {last_->translator->SymbolOf(counter),
                   {0, core::FloorDiv(height - 1, plan_.rows) + 1}};
  }

  // An axis shorter than a strip may be shorter than its pad too, so it is argued apart.
  bool LiesInStrip(const StageRead& read) const {
    const BlockAnalysis& consumer = Stage(read.consumer);
    const core::Expr& index = read.indices[plan_.axis];
    const core::Interval& all = Stage(read.producer).axes[plan_.axis].range;
    const core::Expr row = consumer.axes[plan_.axis].Value();
    const core::Expr start = plan_.strip.Value() * plan_.rows;
    const core::Facts facts = Inside(consumer).With(
        core::GreaterEqual(start, 0) && core::Less(start, last_->axes[plan_.axis].range.end) &&
        plan_.BufferRows(read.consumer).Contains(row));
    const core::Interval buffer_rows = plan_.BufferRows(read.producer);
    const core::Cond is_long = core::Less(plan_.rows * plan_.reaches[read.producer].scale, all.end);
    const auto holds = [&](const core::Cond& kind) {
      const core::Facts known = facts.With(kind);
      return known.Proves(core::GreaterEqual(0, buffer_rows.begin) &&
                          core::GreaterEqual(buffer_rows.end, all.end)) ||
             known.Proves(buffer_rows.Contains(core::Simplify(index, known)));
    };
    return holds(is_long) && holds(!is_long);
  }

  void FindEnds() {
    for (size_t i = stages_->size(); i-- > 0;) {
      Reach& own = plan_.reaches[i];
      std::optional<core::Expr> end;
      for (const StageRead& read : plan_.reads) {
        if (read.producer != i || !own.is_ring) continue;
        const Reach& later = plan_.reaches[read.consumer];
        const core::Expr needed =
            (later.end - 1 - later.last) * (own.scale / later.scale) + own.last + 1;
        end = core::Max(end.value_or(needed), needed);
      }
      own.end = end.value_or(Stage(i).axes[plan_.axis].range.end);
    }
  }

  // Whether it reads the same row of a ring as the interior's index does, on any lap.
  bool GoesRound(const StageRead& read) const {
    const core::Expr& period = Stage(read.producer).axes[plan_.axis].range.end;
    const core::Iterator& row = Stage(read.consumer).axes[plan_.axis];
    const core::Expr lap = row.range.end * read.interior_row.Coefficient(row.symbol);
    return core::AreCongruent(read.indices[plan_.axis], read.interior_row, period) &&
           (!plan_.reaches[read.consumer].is_ring || core::AreCongruent(lap, 0, period));
  }

  const std::vector<BlockAnalysis>* stages_;
  const BlockAnalysis* last_;
  int64_t bytes_;
  StripPlan plan_;
};

}  // namespace

core::Interval StripPlan::BufferRows(size_t stage) const {
  const Reach& reach = reaches[stage];
  const core::Expr begin = strip.range.end == 1 ? 0 : strip.Value() * rows;
  return {begin * reach.scale + reach.first, (begin + rows - 1) * reach.scale + reach.last + 1};
}

core::Interval StripPlan::RowsOf(size_t stage, const BlockAnalysis& analysis,
                                 const core::Expr& lap) const {
  const core::Facts facts = analysis.facts.With(strip.InRange());
  const core::Interval buffer_rows{BufferRows(stage).begin - lap, BufferRows(stage).end - lap};
  const core::Expr begin = core::Simplify(core::Max(buffer_rows.begin, 0), facts);
  core::Expr end = core::Min(buffer_rows.end, analysis.axes[axis].range.end);
  if (reaches[stage].is_ring) end = core::Min(end, reaches[stage].end - lap);
  return {begin, core::Simplify(core::Max(end, begin), facts)};
}

StripPlan PlanStrips(const std::vector<BlockAnalysis>& stages, int64_t bytes) {
  CheckChain(stages);
  return StripPlanner(stages, bytes).Plan();
}

}  // namespace padsched
