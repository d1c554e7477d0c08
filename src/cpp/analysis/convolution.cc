#include "analysis/convolution.h"

#include <algorithm>

#include "analysis/chain.h"
#include "analysis/window.h"
#include "core/simplify.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

using Indices = std::vector<core::Expr>;

constexpr int64_t kManyFilters = 4;
// Up to this many, a sum for a few filters is better off unrolled.
constexpr int64_t kFewTerms = 36;

size_t CountMoving(const Indices& indices, const core::Iterator& axis) {
  return std::count_if(indices.begin(), indices.end(),
                       [&axis](const core::Expr& index) { return index.DependsOn(axis.symbol); });
}

bool Moves(const Indices& indices, const core::Iterator& axis) {
  return CountMoving(indices, axis) > 0;
}

class ConvolutionMatcher {
 public:
  ConvolutionMatcher(const BlockAnalysis& stage, tir::Expr start, const tir::Binary& product)
      : stage_(&stage), translator_(stage.translator), start_(std::move(start)) {
    const Indices first = Lifted(product.a());
    const Indices second = Lifted(product.b());
    const size_t rank = OutputOf(stage).shape().size();
    for (size_t i = 0; i < stage.axes.size(); ++i) {
      const core::Iterator& axis = stage.axes[i];
      const int64_t group = i < rank ? std::max(GroupOf(axis, first), GroupOf(axis, second)) : 1;
      auto& own = i < rank ? spatial_ : terms_;
      core::Expr value = axis.range.begin;
      value = value + Counter(core::FloorDiv(axis.range.Extent(), group), own) * group;
      value = value + Counter(group, own);
      values_.emplace(axis.symbol, value);
      if (i < rank) output_at_.push_back(value);
    }
    operands_ = {{product.a().To<tir::Load>().buffer(), Restated(first)},
                 {product.b().To<tir::Load>().buffer(), Restated(second)}};
  }

  // A product of matrices fits both ways, and then the one with more pixels is the input.
  std::optional<Convolution> Match() {
    auto first = WithRoles(operands_[0], operands_[1]);
    auto second = WithRoles(operands_[1], operands_[0]);
    auto found = Merit(second) > Merit(first) ? second : first;
    if (found && !IsDense(*found)) found.reset();
    return found;
  }

 private:
  struct Operand {
    tir::Buffer buffer;
    Indices at;
  };

  Indices Lifted(const tir::Expr& operand) const {
    const auto load = operand.As<tir::Load>();
    if (!load) throw Refusal("a factor is no load");
    Indices indices;
    for (const tir::Expr& index : load->indices()) {
      const auto value = translator_->Lift(index);
      if (!value) throw Refusal("it gathers");
      indices.push_back(*value);
    }
    return indices;
  }

  // The `n` of an index that holds `axis // n`.
  static int64_t GroupOf(const core::Iterator& axis, const Indices& indices) {
    const int64_t extent = axis.range.end.AsConstant().value_or(1);
    for (const core::Expr& index : indices) {
      for (const core::Atom& atom : core::AtomsOf(index)) {
        const int64_t size = atom->b.AsConstant().value_or(0);
        if (atom->IsDivision() && atom->a == axis.Value() && size > 0 && extent % size == 0)
          return size;
      }
    }
    return 1;
  }

  core::Iterator NewIterator(const core::Expr& extent) const {
    return {translator_->SymbolOf(tir::Var::Make("i", tir::DataType::Int(64))), {0, extent}};
  }

  core::Expr Counter(const core::Expr& extent, std::vector<core::Iterator>& all) const {
    return extent == 1 ? 0 : all.emplace_back(NewIterator(extent)).Value();
  }

  Indices Restated(Indices indices) const {
    core::Facts facts = stage_->facts;
    for (const auto* all : {&spatial_, &terms_}) {
      for (const core::Iterator& axis : *all) facts = facts.With(axis.InRange());
    }
    for (core::Expr& index : indices)
      index = core::Simplify(core::Substitute(index, values_), facts);
    return indices;
  }

  std::optional<Slide> SlideOf(const core::Iterator& axis, const Indices& at) const {
    if (CountMoving(at, axis) != 1) return std::nullopt;
    size_t dimension = 0;
    while (!at[dimension].DependsOn(axis.symbol)) ++dimension;
    Slide slide{axis, dimension, at[dimension].Slope(axis.symbol).value_or(0), NewIterator(1), 1};
    for (const core::Iterator& term : terms_) {
      const int64_t dilation = at[dimension].Slope(term.symbol).value_or(0);
      if (dilation <= 0 || CountMoving(at, term) != 1) continue;
      slide.tap = term;
      slide.dilation = dilation;
    }
    return slide.stride > 0 ? std::optional(slide) : std::nullopt;
  }

  std::optional<Convolution> WithRoles(const Operand& input, const Operand& weight) const {
    std::vector<Slide> slides;
    core::Iterator filters = NewIterator(1);
    for (const core::Iterator& axis : spatial_) {
      if (!Moves(weight.at, axis)) {
        if (const auto slide = SlideOf(axis, input.at)) slides.push_back(*slide);
      } else if (!Moves(input.at, axis)) {
        const auto count = axis.range.end.AsConstant();
        if (!count || HasWindow(axis, weight.at)) return std::nullopt;
        if (*count > filters.range.end.constant()) filters = axis;
      }
    }
    if (slides.empty()) return std::nullopt;
    const Slide columns = slides.back();
    // In `q[i, d] * k[i + j, d]` each position has weights of its own, so no two share a patch.
    const auto slides_with_weights = [&](const core::Iterator& axis) {
      return Moves(weight.at, axis) && input.at[columns.dimension].DependsOn(axis.symbol);
    };
    if (std::any_of(spatial_.begin(), spatial_.end(), slides_with_weights)) return std::nullopt;
    Slide rows{NewIterator(1), 0, 1, NewIterator(1), 1};
    if (slides.size() > 1 && slides[slides.size() - 2].dimension != columns.dimension)
      rows = slides[slides.size() - 2];
    std::vector<core::Iterator> planes;
    std::copy_if(spatial_.begin(), spatial_.end(), std::back_inserter(planes), [&](const auto& it) {
      return it.symbol != filters.symbol && it.symbol != rows.axis.symbol &&
             it.symbol != columns.axis.symbol;
    });
    return Convolution{start_, input.buffer, weight.buffer, input.at, weight.at, output_at_,
                       planes, filters,      rows,          columns,  terms_};
  }

  // Whether one of the indices moves with both `axis` and a term.
  bool HasWindow(const core::Iterator& axis, const Indices& at) const {
    return std::any_of(at.begin(), at.end(), [&](const core::Expr& index) {
      const auto moves = [&index](const core::Iterator& it) { return index.DependsOn(it.symbol); };
      return moves(axis) && std::any_of(terms_.begin(), terms_.end(), moves);
    });
  }

  bool IsDense(const Convolution& found) const {
    Indices channels;
    for (const core::Expr& index : found.input_at) {
      const auto slides = [&](const core::Iterator& axis) {
        return index.DependsOn(axis.symbol) && !Moves(found.weight_at, axis);
      };
      if (std::none_of(spatial_.begin(), spatial_.end(), slides)) channels.push_back(index);
    }
    int64_t channel_count = 1;
    int64_t taps = 1;
    for (const core::Iterator& term : terms_)
      (Moves(channels, term) ? channel_count : taps) *= term.range.end.constant();
    return IsDenseConvolution(found.filters.range.end.constant(), channel_count, taps);
  }

  std::pair<int, double> Merit(const std::optional<Convolution>& found) const {
    if (!found) return {-1, 0};
    double pixels = 1;
    for (const core::Iterator& axis : spatial_) {
      if (!Moves(found->weight_at, axis))
        pixels *= static_cast<double>(stage_->interior.Sample(axis.range.end));
    }
    return {found->columns.Taps() > 1 || found->rows.Taps() > 1 ? 1 : 0, pixels};
  }

  const BlockAnalysis* stage_;
  Translator* translator_;
  tir::Expr start_;
  std::vector<core::Iterator> spatial_;
  std::vector<core::Iterator> terms_;
  core::Substitution values_;
  Indices output_at_;
  std::vector<Operand> operands_;
};

}  // namespace

bool IsDenseConvolution(int64_t filters, int64_t channels, int64_t taps) {
  return filters >= kManyFilters || (channels > 1 && channels * taps > kFewTerms);
}

std::optional<Convolution> MatchConvolution(const BlockAnalysis& stage) {
  const auto init = stage.site.block().init();
  if (!init || !WindowSize(stage)) return std::nullopt;
  const tir::Expr start = init->To<tir::Store>().value();
  const auto update = stage.body.To<tir::Store>();
  const auto sum = update.value().To<tir::Binary>();
  const tir::DataType dtype = sum.dtype();
  const bool is_tuned = dtype == tir::DataType::Float(32) || dtype == tir::DataType::Float(64);
  const tir::Expr term = tir::Mentions(sum.a(), update.buffer()) ? sum.b() : sum.a();
  if (!is_tuned || !start.AsFloat() || sum.kind() != tir::Kind::kAdd ||
      term.kind() != tir::Kind::kMul) {
    return std::nullopt;
  }
  const auto is_empty = [](const core::Iterator& axis) { return axis.range.end == 0; };
  if (std::any_of(stage.axes.begin(), stage.axes.end(), is_empty)) return std::nullopt;
  try {
    CheckPlainStage(stage);
    return ConvolutionMatcher(stage, start, term.To<tir::Binary>()).Match();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

}  // namespace padsched
