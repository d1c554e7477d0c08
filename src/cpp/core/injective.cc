// The prover compares an iteration with a twin that has symbols of its own. It knows nothing of
// products, so an index such as `y * width + x` is first taken apart into `y` and `x`.
#include "core/injective.h"

#include <algorithm>

namespace padsched::core {
namespace {

class Separator {
 public:
  Separator(const std::vector<Iterator>& axes, Facts facts)
      : axes_(&axes), inside_(std::move(facts)) {
    for (const Iterator& axis : axes) inside_ = inside_.With(axis.InRange());
  }

  // Adds `index`, and the values that it determines.
  void Add(const Expr& index) {
    if (!Varies(index)) return;
    values_.push_back(index);
    for (const Iterator& outer : *axes_) {
      const Expr stride = StrideOf(outer, index);
      if (stride.AsConstant() || Varies(stride)) continue;
      const auto [quotient, remainder] = Divide(index, stride);
      if (!inside_.Proves(Interval{0, stride}.Contains(remainder))) continue;
      Add(quotient);
      Add(remainder);
      return;
    }
  }

  std::optional<size_t> CollidingAxis() const {
    Substitution twin;
    for (const Iterator& axis : *axes_) twin[axis.symbol] = Expr::Symbol(kTwins + axis.symbol);
    Facts both = inside_;
    for (const Iterator& axis : *axes_) both = both.With(Substitute(axis.InRange(), twin));
    for (const Expr& value : values_) both = both.With(Equal(value, Substitute(value, twin)));
    for (size_t i = 0; i < axes_->size(); ++i) {
      const Expr own = (*axes_)[i].Value();
      const Cond same = Equal(own, Substitute(own, twin));
      if (std::count(values_.begin(), values_.end(), own) == 0 && !both.Proves(same)) return i;
      both = both.With(same);
    }
    return std::nullopt;
  }

 private:
  // Far above any real symbol. The offset keeps a twin related to its original.
  static constexpr SymbolId kTwins = SymbolId{1} << 24;

  bool Varies(const Expr& expr) const {
    return std::any_of(axes_->begin(), axes_->end(),
                       [&expr](const Iterator& axis) { return expr.DependsOn(axis.symbol); });
  }

  static Expr StrideOf(const Iterator& axis, const Expr& index) {
    return Substitute(index, {{axis.symbol, axis.Value() + 1}}) - index;
  }

  // Any split with `index == quotient * stride + remainder` is sound. This one moves each axis
  // into the quotient whose stride is `stride` times the extents of the axes moved before it.
  std::pair<Expr, Expr> Divide(const Expr& index, const Expr& stride) const {
    Expr quotient;
    std::set<SymbolId> moved;
    Expr scale = 1;
    for (bool found = true; found;) {
      found = false;
      for (const Iterator& axis : *axes_) {
        if (moved.count(axis.symbol) != 0 || StrideOf(axis, index) != stride * scale) continue;
        quotient = quotient + axis.Value() * scale;
        scale = scale * axis.range.Extent();
        moved.insert(axis.symbol);
        found = true;
      }
    }
    return {quotient, index - quotient * stride};
  }

  const std::vector<Iterator>* axes_;
  Facts inside_;
  std::vector<Expr> values_;
};

}  // namespace

std::optional<size_t> CollidingAxis(const std::vector<Expr>& indices,
                                    const std::vector<Iterator>& axes, const Facts& facts) {
  const auto is_an_index = [&indices](const Iterator& axis) {
    return std::count(indices.begin(), indices.end(), axis.Value()) != 0;
  };
  if (std::all_of(axes.begin(), axes.end(), is_an_index)) return std::nullopt;
  Separator separator(axes, facts);
  for (const Expr& index : indices) separator.Add(index);
  return separator.CollidingAxis();
}

}  // namespace padsched::core
