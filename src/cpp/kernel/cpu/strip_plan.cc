#include "kernel/cpu/strip_plan.h"

#include <algorithm>

#include "core/checked.h"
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

size_t RankOf(const BlockAnalysis& stage) { return OutputOf(stage).shape().size(); }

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
      if (plan_.reaches[read.producer].is_ring &&
          !GoesRound(read, plan_.axis, HeightOf(read.producer),
                     Stage(read.consumer).axes[plan_.axis], plan_.reaches[read.consumer].is_ring))
        throw Refusal("a read may leave its strip");
    }
    FindEnds();
    return plan_;
  }

 private:
  const BlockAnalysis& Stage(size_t i) const { return (*stages_)[i]; }
  const core::Expr& HeightOf(size_t i) const { return Stage(i).axes[plan_.axis].range.end; }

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
    for (const StageRead& read : plan_.reads) {
      const auto step = StepAlong(read.interior[plan_.axis], Stage(read.consumer), plan_.axis);
      const std::optional<Reach>& own = reaches[read.consumer];
      if (!step || !own) throw Refusal("it reads no window of rows");
      const Reach needed = own->Through(*step);
      reaches[read.producer] = reaches[read.producer].value_or(needed).Joined(needed);
      if (!reaches[read.producer]) throw Refusal("its consumers differ in stride");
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

  bool LiesInStrip(const StageRead& read) const {
    const BlockAnalysis& consumer = Stage(read.consumer);
    const core::Expr start = plan_.strip.Value() * plan_.rows;
    const core::Facts facts = Inside(consumer).With(
        last_->axes[plan_.axis].range.Contains(start) &&
        plan_.BufferRows(read.consumer).Contains(consumer.axes[plan_.axis].Value()));
    return LiesWithin(read.indices[plan_.axis], HeightOf(read.producer),
                      plan_.BufferRows(read.producer),
                      plan_.rows * plan_.reaches[read.producer].scale, facts);
  }

  void FindEnds() {
    plan_.ends.resize(stages_->size());
    for (size_t i = stages_->size(); i-- > 0;) {
      const Reach& own = plan_.reaches[i];
      std::optional<core::Expr> end;
      for (const StageRead& read : plan_.reads) {
        if (read.producer != i || !own.is_ring) continue;
        const Reach& later = plan_.reaches[read.consumer];
        const core::Expr needed =
            (plan_.ends[read.consumer] - 1 - later.last) * (own.scale / later.scale) + own.last + 1;
        end = core::Max(end.value_or(needed), needed);
      }
      plan_.ends[i] = end.value_or(HeightOf(i));
    }
  }

  const std::vector<BlockAnalysis>* stages_;
  const BlockAnalysis* last_;
  int64_t bytes_;
  StripPlan plan_;
};

}  // namespace

core::Interval StripPlan::BufferRows(size_t stage) const {
  return reaches[stage].Over(strip.range.end == 1 ? 0 : strip.Value() * rows, rows);
}

core::Interval StripPlan::RowsOf(size_t stage, const BlockAnalysis& analysis,
                                 const core::Expr& lap) const {
  const core::Facts facts = analysis.facts.With(strip.InRange());
  const core::Interval buffer_rows{BufferRows(stage).begin - lap, BufferRows(stage).end - lap};
  const core::Expr begin = core::Simplify(core::Max(buffer_rows.begin, 0), facts);
  core::Expr end = core::Min(buffer_rows.end, analysis.axes[axis].range.end);
  if (reaches[stage].is_ring) end = core::Min(end, ends[stage] - lap);
  return {begin, core::Simplify(core::Max(end, begin), facts)};
}

StripPlan PlanStrips(const std::vector<BlockAnalysis>& stages, int64_t bytes) {
  CheckChain(stages);
  return StripPlanner(stages, bytes).Plan();
}

}  // namespace padsched
