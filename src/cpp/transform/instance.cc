#include "transform/instance.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

constexpr tir::DataType kWide = tir::DataType::Int(64);

class Instantiator {
 public:
  Instantiator(const BlockAnalysis& analysis, const std::vector<tir::Expr>& values)
      : translator_(analysis.translator) {
    for (size_t i = 0; i < values.size(); ++i) {
      const tir::Var var = translator_->VarOf(analysis.axes[i].symbol);
      const auto lifted = translator_->Lift(values[i]);
      if (lifted) lifted_.emplace(analysis.axes[i].symbol, *lifted);
      if (!lifted) from_data_.emplace(var.id(), tir::Cast(var.dtype(), values[i]));
      is_wide_ |= values[i].dtype().bits() == 64;
    }
  }

  tir::Node Of(const tir::Node& code) {
    return tir::ReplaceNodes(Rewrite(code, false), from_data_);
  }

 private:
  tir::Node Rewrite(const tir::Node& node, bool is_index) {
    if (const auto store = node.As<tir::Store>()) {
      std::vector<tir::Expr> indices;
      for (const tir::Expr& index : store->indices())
        indices.push_back(Rewrite(index, true).To<tir::Expr>());
      return tir::Store::Make(store->buffer(), indices,
                              Rewrite(store->value(), false).To<tir::Expr>());
    }
    if (const auto expr = node.As<tir::Expr>()) {
      const Translator::Meaning& meaning = translator_->MeaningOf(*expr);
      const bool is_wide = is_wide_ || meaning.is_wide;
      if (meaning.cond) return translator_->Emit(core::Substitute(*meaning.cond, lifted_), is_wide);
      if (meaning.value) {
        return translator_->Emit(core::Substitute(*meaning.value, lifted_),
                                 is_index && is_wide ? kWide : expr->dtype(), is_wide);
      }
    }
    return tir::MapChildren(node, [&](const tir::Node& child) {
      return Rewrite(child, node.kind() == tir::Kind::kLoad);
    });
  }

  Translator* translator_;
  core::Substitution lifted_;
  tir::Replacements from_data_;
  bool is_wide_ = false;
};

}  // namespace

tir::Node InstanceOf(const tir::Node& code, const BlockAnalysis& analysis,
                     const std::vector<tir::Expr>& values) {
  return Instantiator(analysis, values).Of(code);
}

BlockSite WithWideIterators(const BlockAnalysis& analysis) {
  Translator& translator = *analysis.translator;
  const auto is_narrowed = [&translator](const core::Iterator& axis) {
    const tir::Expr end = translator.Emit(axis.range.end, translator.VarOf(axis.symbol).dtype());
    return end.dtype().bits() < 64 && (end.kind() == tir::Kind::kCast);
  };
  if (std::none_of(analysis.axes.begin(), analysis.axes.end(), is_narrowed)) return analysis.site;

  const std::vector<tir::For> loops = analysis.site.Loops();
  std::vector<tir::For> wide_loops;
  std::vector<tir::IterVar> iterators;
  std::vector<tir::Expr> values;
  std::vector<tir::Expr> bindings;
  for (size_t i = 0; i < loops.size(); ++i) {
    const tir::Expr zero = tir::IntConstant(kWide, 0);
    const tir::Expr extent = translator.Emit(analysis.axes[i].range.end, kWide);
    const tir::Var var = tir::Var::Make(translator.VarOf(analysis.axes[i].symbol).name(), kWide);
    wide_loops.push_back(
        loops[i].WithVar(tir::Var::Make(loops[i].var().name(), kWide)).WithRange(zero, extent));
    iterators.push_back(tir::IterVar::Spatial(var, tir::Range::Make(zero, extent)));
    values.push_back(var);
    bindings.push_back(wide_loops.back().var());
  }
  const tir::Block block = analysis.site.block();
  const tir::Block wide = tir::Block::Make(
      block.name(), iterators, {}, InstanceOf(analysis.body, analysis, values).To<tir::Stmt>(),
      block.annotations());
  const tir::Stmt nest =
      tir::WrapInLoops(wide_loops, tir::Realize::Make(bindings, tir::BoolConstant(true), wide));
  const tir::Function& function = analysis.site.function;
  return FindBlock(function.WithBody(tir::Replace(function.body(), {{loops[0].id(), nest}})),
                   block.name());
}

}  // namespace padsched
