#include "transform/instance.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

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
                                 is_index && is_wide ? tir::kInt64 : expr->dtype(), is_wide);
      }
    }
    const auto let = node.As<tir::Let>();
    return tir::MapChildren(node, [&](const tir::Node& child) {
      if (let && child.SameAs(let->var())) return child;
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

}  // namespace padsched
