#include "kernel/gpu/sweeps.h"

#include <algorithm>

#include "analysis/chain.h"
#include "kernel/kernel.h"
#include "tir/sum.h"
#include "transform/instance.h"

namespace padsched {
namespace {

using core::Expr;

bool SameSpan(const Span& a, const Span& b) {
  const auto fields = [](const Span& span) {
    const Reach& reach = span.reach;
    return std::tie(span.along, reach.scale, reach.first, reach.last, reach.is_ring);
  };
  return fields(a) == fields(b);
}

template <typename Indices>
bool IsOwnPosition(const Indices& indices, const BlockAnalysis& stage) {
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (stage.axes[axis].range.end != 1 && indices[axis] != stage.axes[axis].Value()) return false;
  }
  return true;
}

// A thread may compute positions that nothing needs, from values that mean nothing.
void CheckHarmless(const BlockAnalysis& stage) {
  for (const tir::Let& let : tir::Collect<tir::Let>(stage.body)) {
    if (!stage.translator->LiftWindow(let)) throw Refusal("it has a loop or a `let` of its own");
  }
  for (const tir::Binary& part : tir::Collect<tir::Binary>(stage.body)) {
    if (tir::IsDivision(part.kind()) && part.dtype().IsInteger() && !part.b().AsInt() &&
        !stage.translator->Lift(part))
      throw Refusal("it divides integers by data");
  }
}

BlockAnalysis Merged(const std::vector<const BlockAnalysis*>& stages) {
  return MakeStage(*stages[0], ExtentsOf(*stages[0]), [&](const std::vector<tir::Expr>& at) {
    std::vector<tir::Stmt> stores;
    for (const BlockAnalysis* stage : stages)
      stores.push_back(InstanceOf(stage->body, *stage, at).To<tir::Stmt>());
    return tir::Seq::Make(stores);
  });
}

// Finds the spans of stages that each are one store, and puts those that agree into one sweep.
class SweepPlanner {
 public:
  SweepPlanner(std::vector<BlockAnalysis> stages, std::vector<Member> members, Exprs box)
      : stages_(std::move(stages)),
        members_(std::move(members)),
        box_(std::move(box)),
        reads_(ReadsBetween(stages_)),
        spans_(stages_.size()),
        levels_(stages_.size(), 0),
        corner_(
            Expr::Symbol(stages_[0].translator->SymbolOf(tir::Var::Make("corner", tir::kInt64)))) {}

  std::vector<Sweep> Plan() {
    for (size_t i = stages_.size(); i-- > 0;) Place(i);
    for (const StageRead& read : reads_) {
      members_[read.producer].is_tiled |= levels_[read.producer] != levels_[read.consumer];
      Unwrap(read);
    }
    std::vector<Sweep> sweeps;
    std::vector<bool> is_taken(stages_.size(), false);
    for (int level = *std::max_element(levels_.begin(), levels_.end()); level >= 0; --level) {
      for (size_t first = 0; first < stages_.size(); ++first) {
        if (is_taken[first] || levels_[first] != level) continue;
        std::vector<const BlockAnalysis*> own;
        std::vector<Member> members;
        for (size_t i = first; i < stages_.size(); ++i) {
          if (levels_[i] != level || !HaveSamePositions(first, i)) continue;
          is_taken[i] = true;
          own.push_back(&stages_[i]);
          members.push_back(members_[i]);
        }
        sweeps.push_back({Merged(own), members, spans_[first], level});
      }
    }
    return sweeps;
  }

 private:
  using Reads = std::vector<const StageRead*>;

  bool HaveSamePositions(size_t a, size_t b) const {
    return ExtentsOf(stages_[a]) == ExtentsOf(stages_[b]) &&
           std::equal(spans_[a].begin(), spans_[a].end(), spans_[b].begin(), SameSpan);
  }

  void Place(size_t i) {
    Reads reads;
    for (const StageRead& read : reads_) {
      if (read.producer == i) reads.push_back(&read);
    }
    const Exprs sizes = ExtentsOf(stages_[i]);
    const std::string name = Quoted(stages_[i].site.block().name());
    const bool covers_box = members_[i].is_written || reads.empty();
    if (covers_box && sizes != box_) throw Refusal(name + " is needed whole, in another shape");
    if (!reads.empty() && reads[0]->indices.empty()) throw Refusal(name + " is a scalar");
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const auto own = covers_box ? std::optional(Span{axis, {}}) : std::nullopt;
      const auto span = sizes[axis] == 1 ? std::nullopt : Following(reads, axis, sizes[axis], own);
      const auto size = sizes[axis].AsConstant();
      if (!span && (!size || (covers_box && *size != 1)))
        throw Refusal("a read of " + name + " may leave what its block has");
      spans_[i].push_back(span.value_or(Span{std::nullopt, {0, 0, size.value_or(1) - 1}}));
    }
    for (const StageRead* read : reads) {
      const bool stays = HaveSamePositions(i, read->consumer) &&
                         IsOwnPosition(read->indices, stages_[read->consumer]);
      levels_[i] = std::max(levels_[i], levels_[read->consumer] + (stays ? 0 : 1));
    }
  }

  // A span that holds `span` and each of `reads`. Nothing unless they follow one axis of the box.
  std::optional<Span> Following(const Reads& reads, size_t axis, const Expr& size,
                                std::optional<Span> span) const {
    std::vector<size_t> followed;
    for (const StageRead* read : reads) {
      const auto step = FindStep(read->interior[axis], stages_[read->consumer]);
      if (!step) return std::nullopt;
      const Span& later = spans_[read->consumer][followed.emplace_back(step->first)];
      const Span needed{later.along, later.reach.Through(step->second)};
      const Span known = span.value_or(needed);
      const auto joined = known.reach.Joined(needed.reach);
      if (!joined || !needed.along || needed.along != known.along) return std::nullopt;
      span = Span{needed.along, *joined};
    }
    if (!span) return std::nullopt;
    const auto fits = [&](const Reach& reach) {
      for (size_t i = 0; i < reads.size(); ++i) {
        if (!Holds(reach, size, *reads[i], axis, followed[i])) return false;
      }
      return true;
    };
    // The mirror image of a window that is not centred reaches further than the window does.
    const auto [scale, first, last, is_ring] = span->reach;
    const int64_t width = last - first;
    for (const Reach& reach :
         {span->reach, Reach{scale, first, last, true}, Reach{scale, first - 1, last + 1},
          Reach{scale, first - width, last + width}}) {
      if (fits(reach)) return Span{span->along, reach};
    }
    return std::nullopt;
  }

  // For a box of one position, and so for any box.
  bool Holds(const Reach& reach, const Expr& size, const StageRead& read, size_t axis,
             size_t followed) const {
    const BlockAnalysis& consumer = stages_[read.consumer];
    const Span& later = spans_[read.consumer][followed];
    const core::Iterator& along = consumer.axes[followed];
    if (reach.is_ring) return GoesRound(read, axis, size, along, later.reach.is_ring);
    if (later.reach.is_ring) return false;
    if (read.indices[axis] == read.interior[axis]) return true;
    const core::Facts facts =
        Inside(consumer).With(core::Interval{0, box_[later.along.value_or(0)]}.Contains(corner_) &&
                              later.reach.Over(corner_, 1).Contains(along.Value()));
    return LiesWithin(read.indices[axis], size, reach.Over(corner_, 1),
                      std::min(-reach.first, reach.last) + 1, facts);
  }

  // In a ring's tile, the positions beyond its ends are in their places, so a read needs no wrap.
  void Unwrap(const StageRead& read) {
    BlockAnalysis& stage = stages_[read.consumer];
    Translator& translator = *stage.translator;
    const auto unwrap = [&](const tir::Node& node) -> tir::Node {
      const auto load = node.As<tir::Load>();
      if (!load || !load->buffer().SameAs(members_[read.producer].output)) return node;
      std::vector<tir::Expr> indices = load->indices();
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        if (spans_[read.producer][axis].reach.is_ring &&
            translator.Lift(indices[axis]) == read.indices[axis])
          indices[axis] = translator.Emit(read.interior[axis], tir::kInt64);
      }
      return load->WithIndices(indices);
    };
    const auto is_ring = [](const Span& span) { return span.reach.is_ring; };
    if (std::any_of(spans_[read.producer].begin(), spans_[read.producer].end(), is_ring))
      stage.body = tir::RewriteUpwards(stage.body, unwrap).To<tir::Stmt>();
  }

  std::vector<BlockAnalysis> stages_;
  std::vector<Member> members_;
  Exprs box_;
  std::vector<StageRead> reads_;
  std::vector<std::vector<Span>> spans_;
  std::vector<int> levels_;
  Expr corner_;
};

// The stages of a group up to the terms of its reductions, or those from their totals on.
struct Half {
  std::vector<BlockAnalysis> stages;
  std::vector<Member> members;

  bool Feeds(const BlockAnalysis& stage) const {
    return std::any_of(members.begin(), members.end(), [&stage](const Member& member) {
      return tir::Contains(stage.survey.buffers, member.output);
    });
  }
  void Add(BlockAnalysis stage, Member member) {
    CheckHarmless(stage);
    stages.push_back(std::move(stage));
    members.push_back(std::move(member));
  }
};

std::optional<size_t> PlaceOf(size_t axis, const AxisOrder& order) {
  const size_t place = std::find(order.begin(), order.end(), axis) - order.begin();
  return place < order.size() ? std::optional(place) : std::nullopt;
}

void AddReduction(const BlockAnalysis& stage, const LongReduction& reduction, bool is_written,
                  Half& terms, Half& totals) {
  const auto update = stage.body.To<tir::Store>();
  const tir::Buffer term = tir::Buffer::Local("term", update.buffer().element_type(), 1);
  const tir::Expr zero = tir::IntConstant(kNarrowIndex, 0);
  Exprs sizes;
  for (const auto& axis : reduction.order)
    sizes.push_back(axis ? stage.axes[*axis].range.Extent() : 1);
  const auto compute_term = [&](const std::vector<tir::Expr>& at) {
    std::vector<tir::Expr> values;
    for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
      const auto place = PlaceOf(axis, reduction.order);
      const Expr moved = place ? stage.translator->Lift(at[*place]).value_or(0) : 0;
      values.push_back(stage.translator->Emit(stage.axes[axis].range.begin + moved, tir::kInt64));
    }
    return tir::Store::Make(term, {zero},
                            InstanceOf(reduction.term, stage, values).To<tir::Expr>());
  };
  terms.Add(MakeStage(stage, sizes, compute_term), {term, false, false, reduction.total});
  sizes = ExtentsOf(stage);
  sizes.resize(std::max<size_t>(update.indices().size(), 1));
  const auto store_total = [&](std::vector<tir::Expr> at) {
    at.resize(update.indices().size(), zero);
    return tir::Store::Make(update.buffer(), at, tir::Load::Make(term, {zero}));
  };
  totals.Add(MakeStage(stage, sizes, store_total), {update.buffer(), is_written});
}

Ending EndingOf(const Half& totals, const AxisOrder& order) {
  const Exprs sizes = ExtentsOf(totals.stages[0]);
  std::vector<const BlockAnalysis*> stages;
  for (const BlockAnalysis& stage : totals.stages) {
    stages.push_back(&stage);
    if (ExtentsOf(stage) != sizes || !tir::Collect<tir::Sum>(stage.body).empty())
      throw Refusal("what follows a reduction has another shape");
  }
  for (const StageRead& read : ReadsBetween(totals.stages)) {
    if (!IsOwnPosition(read.indices, totals.stages[read.consumer]))
      throw Refusal("what follows a reduction does not work element by element");
  }
  Ending ending{{Merged(stages), totals.members, SpansOfBox(sizes)}, {}, core::Cond()};
  ending.sweep.members.back().is_written = true;
  for (size_t axis = 0; axis < sizes.size(); ++axis) ending.axes.push_back(PlaceOf(axis, order));
  return ending;
}

}  // namespace

std::vector<Span> SpansOfBox(const Exprs& sizes) {
  std::vector<Span> spans;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    spans.push_back(sizes[axis] == 1 ? Span{std::nullopt, {0, 0, 0}} : Span{axis, {}});
  return spans;
}

std::optional<std::pair<size_t, Reach>> FindStep(const Expr& index, const BlockAnalysis& stage) {
  std::optional<std::pair<size_t, Reach>> best;
  const auto width = [](const Reach& reach) { return reach.last - reach.first; };
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    const auto step =
        stage.axes[axis].range.end == 1 ? std::nullopt : StepAlong(index, stage, axis);
    if (step && (!best || width(*step) < width(best->second))) best = {axis, *step};
  }
  return best;
}

BoxProgram PlanSweeps(const std::vector<BlockAnalysis>& stages) {
  CheckGroup(stages);
  const std::vector<bool> used = UsedElsewhere(stages);
  Half terms;
  Half totals;
  AxisOrder order;
  Exprs box;
  for (size_t i = 0; i < stages.size(); ++i) {
    const BlockAnalysis& stage = stages[i];
    const auto reduction = MatchLongReduction(stage);
    if (totals.Feeds(stage) && (reduction || terms.Feeds(stage)))
      throw Refusal("a reduction must end before " + Quoted(stage.site.block().name()) + " starts");
    if (!reduction) {
      (totals.Feeds(stage) ? totals : terms).Add(Restrict(stage, {}), {OutputOf(stage), used[i]});
      continue;
    }
    if (!order.empty() && order != reduction->order) throw Refusal("they reduce different axes");
    order = reduction->order;
    AddReduction(stage, *reduction, used[i], terms, totals);
    box = ExtentsOf(terms.stages.back());
  }
  if (box.empty()) box = ExtentsOf(terms.stages.back());
  for (const BlockAnalysis& stage : terms.stages) {
    if (Product(ExtentsOf(stage)) == 0) throw Refusal("it has no elements");
  }
  BoxProgram program{SweepPlanner(terms.stages, terms.members, box).Plan(),
                     std::vector<bool>(box.size(), false),
                     {}};
  if (order.empty()) return program;
  const Ending& ending = program.endings.emplace_back(EndingOf(totals, order));
  for (size_t axis = 0; axis < box.size(); ++axis)
    program.is_reduced[axis] = order[axis].value_or(0) >= ending.axes.size();
  return program;
}

}  // namespace padsched
