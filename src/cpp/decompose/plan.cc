#include "decompose/plan.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "analysis/independence.h"
#include "analysis/read_checks.h"
#include "lift/directives.h"
#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// TVM's lowering ignores domains, but the analysis relies on them.
void CheckBindingsInDomain(const BlockAnalysis& analysis) {
  const core::Facts placed = analysis.facts.With(analysis.loop_facts && analysis.placement);
  for (const core::Iterator& axis : analysis.axes) {
    const auto lowest = placed.Bounds(axis.Value() - axis.range.begin).min;
    const auto highest = placed.Bounds(axis.Value() - axis.range.end).max;
    if ((lowest.value_or(0) >= 0 && highest.value_or(-1) < 0) || placed.Proves(axis.InRange()))
      continue;
    const Translator& translator = *analysis.translator;
    throw Refusal("its loops take the iterator " + Quoted(translator.VarOf(axis.symbol).name()) +
                  " outside its domain [" + translator.Format(axis.range.begin) + ", " +
                  translator.Format(axis.range.end) + ")");
  }
}

// Each element then lies in one piece, which adds up its terms in the same order.
void CheckReduction(const BlockAnalysis& analysis) {
  const tir::Realize realize = analysis.site.realize();
  const std::vector<tir::IterVar> iterators = realize.block().iterators();
  for (size_t axis = 0; axis < iterators.size(); ++axis) {
    if (iterators[axis].IsSpatial()) continue;
    const std::string name = Quoted(iterators[axis].var().name());
    if (!iterators[axis].IsReduction())
      throw Refusal("its iterator " + name + " is neither spatial nor that of a reduction");
    for (const tir::For& loop : analysis.site.Loops()) {
      if (loop.loop_kind() == tir::LoopKind::kThreadBinding &&
          tir::Mentions(realize.bindings()[axis], loop.var()))
        throw Refusal("threads share its reduction over " + name + ". Bind them afterwards");
    }
    for (const tir::Store& store : tir::Collect<tir::Store>(realize.block())) {
      if (tir::Mentions(tir::Load::Make(store.buffer(), store.indices()), iterators[axis].var()))
        throw Refusal("it scatters, as it writes at its reduction iterator " + name);
    }
  }
  const std::vector<tir::Store> stores = tir::Collect<tir::Store>(realize.block());
  const auto is_placed_alike = [&stores](const tir::Store& store) {
    const std::vector<tir::Expr> own = store.indices();
    const std::vector<tir::Expr> first = stores[0].indices();
    return std::equal(own.begin(), own.end(), first.begin(), first.end(), tir::StructurallyEqual);
  };
  if (!HasIndependentUpdates(analysis) ||
      !std::all_of(stores.begin(), stores.end(), is_placed_alike))
    throw Refusal("it is no plain reduction, in which each element starts and updates only itself");
}

std::string EdgeName(const std::string& block, const core::Region& region) {
  std::string name = block;
  for (const core::Region::Slice& slice : region.slices) {
    if (slice.part.side == core::Side::kInterior) continue;
    name += "_axis" + std::to_string(slice.axis) +
            (slice.part.side == core::Side::kBefore ? "_before" : "_after");
  }
  return name;
}

class PiecePlanner {
 public:
  explicit PiecePlanner(const BlockAnalysis& analysis)
      : analysis_(&analysis),
        loops_(analysis.site.Loops()),
        bindings_(analysis.site.realize().bindings()) {}

  Decomposition Plan(std::optional<size_t> depth, const PieceRules& rules) {
    plan_.rules = rules;
    // A reduction's schedule moves loops past each other, as a convolution's filters past its rows.
    const size_t first = depth.value_or(Reduces(analysis_->site.block()) ? 0 : FirstPaddedLoop());
    std::vector<core::AxisCut> cuts = ChooseAxes(first);
    // As stock `decompose_padding` does, the pieces then test the shared loops.
    if (cuts.empty() && depth && FirstPaddedLoop(first) == loops_.size()) {
      plan_.notes.clear();
      cuts = ChooseAxes(0);
    }
    size_t first_own = std::max(first, loops_.size() - analysis_->site.OwnLoopCount());
    if (const size_t in_order = FirstLoopThatKeepsOrder(cuts);
        in_order > first_own && MayRunInPlace(*analysis_, rules.only_equal_shapes_overlap)) {
      plan_.keeps_order = true;
      first_own = in_order;
      plan_.notes.emplace_back(
          "The pieces share their outer loops to keep the order of the elements, as the input and "
          "the output may overlap. `tirx.noalias` rules that out");
    }
    if (first_own > 0 && loops_[first_own - 1].IsPipelined()) {
      throw Refusal("its pieces would add stages to the software pipeline of loop " +
                    Quoted(loops_[first_own - 1].var().name()) + ". Annotate that loop afterwards");
    }
    plan_.own_loops.assign(loops_.begin() + static_cast<std::ptrdiff_t>(first_own), loops_.end());
    for (const tir::For& loop : plan_.own_loops) {
      if (analysis_->translator->LiftLoop(loop)) continue;
      throw Refusal("its loop " + Quoted(loop.var().name()) +
                    " has a step, or bounds that depend on data");
    }
    if (cuts.empty()) {
      std::string reasons;
      for (const std::string& note : plan_.notes) reasons += ". " + note;
      throw Refusal("no padded axis can be cut" + reasons);
    }
    const auto regions = core::PlanRegions(cuts);
    if (!regions) {
      throw Refusal("cutting " + std::to_string(cuts.size()) + " axes under these policies gives " +
                    "more pieces than the limit of " + std::to_string(core::kMaxPieces));
    }
    NamePieces(*regions);
    return plan_;
  }

 private:
  bool Walks(size_t loop, size_t axis) const {
    return tir::Mentions(bindings_[axis], loops_[loop].var());
  }

  bool IsSpatial(size_t axis) const {
    return analysis_->site.block().iterators()[axis].IsSpatial();
  }

  size_t FirstPaddedLoop(size_t from = 0) const {
    for (size_t loop = from; loop < loops_.size(); ++loop) {
      for (size_t axis = 0; axis < bindings_.size(); ++axis) {
        if (analysis_->cuts[axis] && IsSpatial(axis) && Walks(loop, axis)) return loop;
      }
    }
    return loops_.size();
  }

  // Pieces that own only the loops from here inward visit the elements in the block's order.
  size_t FirstLoopThatKeepsOrder(const std::vector<core::AxisCut>& cuts) const {
    Translator& translator = *analysis_->translator;
    for (size_t loop = loops_.size(); loop-- > 0;) {
      std::vector<int64_t> slopes;
      for (const core::AxisCut& cut : cuts) {
        const core::Expr binding = translator.Lift(bindings_[cut.axis]).value_or(0);
        if (Walks(loop, cut.axis))
          slopes.push_back(binding.Slope(translator.SymbolOf(loops_[loop].var())).value_or(0));
      }
      if (!slopes.empty()) return slopes.size() == 1 && slopes[0] > 0 ? loop : loop + 1;
    }
    return 0;
  }

  // The padded axes that the loops from `first` inward may cut, outermost first.
  std::vector<core::AxisCut> ChooseAxes(size_t first) {
    std::multimap<size_t, core::AxisCut> by_loop;
    for (size_t axis = 0; axis < bindings_.size(); ++axis) {
      const auto& cut = analysis_->cuts[axis];
      if (!cut) continue;
      std::string reason = "its loops are all shared";
      std::optional<size_t> outermost;
      core::Policy policy = core::Policy::kAuto;
      for (size_t loop = first; loop < loops_.size(); ++loop) {
        if (!Walks(loop, axis)) continue;
        const core::Policy own =
            PolicyOf(loops_[loop], analysis_->site.realize()).value_or(core::Policy::kAuto);
        if (own == core::Policy::kNever) {
          reason = "its loop " + Quoted(loops_[loop].var().name()) + " is marked NEVER";
          continue;
        }
        outermost = outermost.value_or(loop);
        policy = std::max(policy, own);
      }
      if (!IsSpatial(axis)) {
        reason =
            "pieces along it would split each reduction. `padsched.partition` cuts it in place";
      } else if (!analysis_->translator->Lift(bindings_[axis])) {
        reason = "its binding is not plain index arithmetic";
      } else if (cut->Find(core::Side::kInterior) == nullptr) {
        reason = "none of its elements is clear of both boundaries";
      } else if (outermost) {
        by_loop.emplace(*outermost, core::AxisCut{axis, *cut, policy});
        continue;
      }
      plan_.notes.push_back(
          "Axis " + std::to_string(axis) + " (" +
          Quoted(analysis_->translator->VarOf(analysis_->axes[axis].symbol).name()) +
          ") is left whole: " + reason);
    }
    std::vector<core::AxisCut> cuts;
    for (const auto& entry : by_loop) cuts.push_back(entry.second);
    return cuts;
  }

  void NamePieces(const std::vector<core::Region>& regions) {
    std::set<std::string> taken;
    for (const BlockSite& site : BlocksOf(analysis_->site.function))
      taken.insert(site.block().name());
    const std::string block = analysis_->site.block().name();
    const core::Facts placed = analysis_->facts.With(analysis_->loop_facts && analysis_->placement);
    for (const core::Region& region : regions) {
      if (placed.With(region.Holds()).IsContradictory()) {
        if (region.IsInterior()) throw Refusal("its loops never reach the interior");
        continue;
      }
      const std::string stem = EdgeName(block, region);
      std::string name = stem;
      for (int n = 1; !region.IsInterior() && !taken.insert(name).second; ++n) {
        name = stem + "_" + std::to_string(n);
      }
      plan_.pieces.push_back({name, region});
    }
  }

  const BlockAnalysis* analysis_;
  std::vector<tir::For> loops_;
  std::vector<tir::Expr> bindings_;
  Decomposition plan_;
};

// Whether it is `_axis{k}_before` or `_axis{k}_after`, with or without a last `_{n}`.
bool IsEdgeSuffix(std::string_view text) {
  const auto take = [&text](std::string_view word) {
    const bool found = text.substr(0, word.size()) == word;
    if (found) text.remove_prefix(word.size());
    return found;
  };
  const auto take_number = [&text] {
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    text.remove_prefix(digits);
    return digits > 0;
  };
  return take("_axis") && take_number() && (take("_before") || take("_after")) &&
         (!take("_") || take_number()) && text.empty();
}

}  // namespace

Decomposition PlanDecomposition(const BlockAnalysis& analysis, std::optional<size_t> depth,
                                const PieceRules& rules) {
  if (analysis.site.path.size() == 1) throw Refusal("it is the root block");
  CheckPlainBody(analysis);
  CheckBindingsInDomain(analysis);
  RefuseStrayReads(analysis);
  if (!analysis.HasBoundary()) {
    throw Refusal("it is not a pad: no index or condition in it changes form along an iterator");
  }
  if (Reduces(analysis.site.block())) {
    CheckReduction(analysis);
  } else {
    CheckIndependentIterations(analysis);
  }
  return PiecePlanner(analysis).Plan(depth, rules);
}

std::optional<std::string> EdgeOrigin(const std::string& name) {
  size_t end = name.size();
  while (true) {
    const std::string_view rest(name.data(), end);
    const size_t suffix = rest.rfind("_axis");
    if (suffix == std::string_view::npos || !IsEdgeSuffix(rest.substr(suffix))) break;
    end = suffix;
  }
  if (end == name.size()) return std::nullopt;
  return name.substr(0, end);
}

}  // namespace padsched
