// Widths are guessed by evaluating each index at a few positions, and a guess is then proved.
//
// Apart from replicate, an extension is a row of periods, in each of which the index is linear. The
// period on either side of the input must match. Spellings such as `m - |m - |i||` hold for only a
// period or two, so further out an index may instead be out of bounds: there is no value to keep.
// This gives up on symbolic widths, and on mirrors that are spelt with a remainder.
#include "analysis/pad_match.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/block_analysis.h"
#include "core/simplify.h"
#include "lift/refusal.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;
using core::Interval;

constexpr int64_t kMostProbes = 64;
constexpr int64_t kPeriods = 2;

struct Axis {
  Expr position;
  Expr index;
  Expr size;       // Of the input.
  int64_t growth;  // The sum of both widths.
};

bool Gives(const core::Facts& facts, const Cond& where, const Expr& index, const Expr& expected) {
  const core::Facts there = facts.With(where);
  return there.IsContradictory() ||
         there.Proves(core::Equal(core::Simplify(index, there), expected));
}

// Those that crop least come first.
std::vector<int64_t> GuessWidths(const Axis& axis, const BlockAnalysis& analysis) {
  core::Substitution values;
  for (const auto& [symbol, value] : analysis.around.samples) values[symbol] = value;
  const int64_t size = core::Substitute(axis.size, values).AsConstant().value_or(0);
  const int64_t last = size + axis.growth - 1;
  std::vector<int64_t> guesses;
  for (int64_t probe = 0; size > 0 && probe <= kMostProbes; ++probe) {
    const int64_t position = probe == kMostProbes ? last : std::min(probe * size, last);
    values[axis.position.AsSymbol().value_or(0)] = position;
    const auto index = core::Substitute(axis.index, values).AsConstant();
    if (index && std::count(guesses.begin(), guesses.end(), position - *index) == 0) {
      guesses.push_back(position - *index);
    }
  }
  const auto rank = [&axis](int64_t before) {
    return std::pair(std::abs(before) + std::abs(axis.growth - before), before);
  };
  std::sort(guesses.begin(), guesses.end(),
            [&rank](int64_t a, int64_t b) { return rank(a) < rank(b); });
  return guesses;
}

bool IsRemainder(const Axis& axis, const Expr& offset) {
  const auto atom = axis.index.AsAtom();
  if (!atom || (*atom)->op != core::Op::kFloorMod || (*atom)->b != axis.size) return false;
  const Expr shift = (*atom)->a - offset;
  return shift == 0 || shift == axis.size || core::FloorMod(shift, axis.size) == 0;
}

bool IsPeriodic(const Axis& axis, const Expr& offset, const std::string& mode,
                const core::Facts& all_sizes) {
  if (mode == "circular" && IsRemainder(axis, offset)) return true;
  // With one element, every index within bounds is the right one.
  const core::Facts facts = all_sizes.With(core::GreaterEqual(axis.size, 2));
  const Expr period = mode == "reflect" ? axis.size - 1 : axis.size;
  const Cond in_bounds = Interval{0, axis.size}.Contains(axis.index);
  for (int64_t k = -kPeriods; k < kPeriods + 1; ++k) {
    const Expr phase = offset - period * k;
    const Cond inside = Interval{0, period}.Contains(phase);
    const Expr expected = mode == "circular" || k % 2 == 0 ? phase : axis.size - 1 - phase;
    if (!Gives(facts, std::abs(k) > 1 ? inside && in_bounds : inside, axis.index, expected)) {
      return false;
    }
  }
  const Cond beyond = !Interval{period * -kPeriods, period * (kPeriods + 1)}.Contains(offset);
  return facts.With(beyond && in_bounds).IsContradictory();
}

std::optional<AxisPad> MatchExtension(const Axis& axis, const BlockAnalysis& analysis) {
  if (axis.growth == 0 && axis.index == axis.position) return AxisPad{"replicate", 0, 0};
  const core::Facts facts =
      analysis.facts.With(analysis.InDomain() && core::GreaterEqual(axis.size, 1));
  for (const int64_t before : GuessWidths(axis, analysis)) {
    const Expr offset = axis.position - before;
    const int64_t after = axis.growth - before;
    if (!Gives(facts, Interval{0, axis.size}.Contains(offset), axis.index, offset)) continue;
    if (Gives(facts, core::Less(offset, 0), axis.index, 0) &&
        Gives(facts, core::GreaterEqual(offset, axis.size), axis.index, axis.size - 1)) {
      return AxisPad{"replicate", before, after};
    }
    for (const char* mode : {"reflect", "symmetric", "circular"}) {
      if (IsPeriodic(axis, offset, mode, facts)) return AxisPad{mode, before, after};
    }
  }
  return std::nullopt;
}

std::optional<PadMatch> MatchExtensions(const std::vector<Axis>& axes,
                                        const BlockAnalysis& analysis) {
  PadMatch match;
  for (const Axis& axis : axes) {
    const auto pad = MatchExtension(axis, analysis);
    if (!pad) return std::nullopt;
    match.axes.push_back(*pad);
  }
  return match;
}

std::optional<PadMatch> MatchConstant(const std::vector<Axis>& axes, const Cond& loads,
                                      const tir::Expr& fill, const BlockAnalysis& analysis) {
  const core::Facts facts = analysis.facts.With(analysis.InDomain());
  const core::Facts loading = facts.With(loads);
  PadMatch match{{}, fill};
  Cond inside;
  for (const Axis& axis : axes) {
    const std::vector<int64_t> guesses = GuessWidths(axis, analysis);
    const auto before = std::find_if(guesses.begin(), guesses.end(), [&](int64_t guess) {
      const Expr offset = axis.position - guess;
      return loading.Proves(core::Equal(axis.index, offset) &&
                            Interval{0, axis.size}.Contains(offset));
    });
    if (before == guesses.end()) return std::nullopt;
    match.axes.push_back({"constant", *before, axis.growth - *before});
    inside = inside && Interval{0, axis.size}.Contains(axis.position - *before);
  }
  return facts.With(inside).Proves(loads) ? std::optional(match) : std::nullopt;
}

// Nothing unless the store fills its buffer in order, from a buffer of the same rank.
std::optional<std::vector<Axis>> LiftAxes(const tir::Store& store, const tir::Load& load,
                                          const BlockAnalysis& analysis) {
  Translator& translator = *analysis.translator;
  const size_t rank = analysis.axes.size();
  if (store.indices().size() != rank || load.indices().size() != rank) return std::nullopt;
  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    const core::Iterator& iterator = analysis.axes[i];
    const auto index = translator.Lift(load.indices()[i]);
    const auto size = translator.Lift(load.buffer().shape()[i]);
    if (!index || !size || !(translator.Lift(store.indices()[i]) == iterator.Value()) ||
        !(translator.Lift(store.buffer().shape()[i]) == iterator.range.end)) {
      return std::nullopt;
    }
    const auto growth = (iterator.range.end - *size).AsConstant();
    if (!growth) return std::nullopt;
    axes.push_back({iterator.Value(), *index, *size, *growth});
  }
  return axes;
}

std::optional<PadMatch> MatchBlock(const BlockAnalysis& analysis) {
  Translator& translator = *analysis.translator;
  const auto store = InlineIndexLets(analysis.site.block().body(), translator).As<tir::Store>();
  const std::vector<tir::Var> params = analysis.site.function.params();
  if (!store || !IsUnscheduled(analysis) || analysis.site.block().init()) return std::nullopt;
  const auto choice = store->value().As<tir::Choice>();
  const auto load = (choice ? choice->if_true() : store->value()).As<tir::Load>();
  if (!load || params.size() < 2 || !load->buffer().SameAs(params.front()) ||
      !store->buffer().SameAs(params.back())) {
    return std::nullopt;
  }
  const auto axes = LiftAxes(*store, *load, analysis);
  if (!axes) return std::nullopt;
  if (!choice) return MatchExtensions(*axes, analysis);
  const auto loads = translator.MeaningOf(choice->condition()).cond;
  if (!loads || !tir::Collect<tir::Load>(choice->if_false()).empty()) return std::nullopt;
  return MatchConstant(*axes, *loads, choice->if_false(), analysis);
}

}  // namespace

std::optional<PadMatch> MatchPad(const tir::Function& function) {
  const std::vector<BlockSite> sites = BlocksOf(function);
  // The root holds the other block's loops, and no statement beside them.
  if (sites.size() != 2 || sites[0].block().body().kind() != tir::Kind::kFor) return std::nullopt;
  try {
    Translator translator;
    return MatchBlock(BlockAnalysis(sites[1], translator));
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace padsched
