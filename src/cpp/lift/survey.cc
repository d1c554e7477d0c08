#include "lift/survey.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tir/walk.h"

namespace padsched {
namespace {

bool IsEquality(const tir::Expr& condition) {
  if (condition.kind() == tir::Kind::kEqual) return true;
  if (condition.kind() != tir::Kind::kAnd) return false;
  const auto both = condition.To<tir::Binary>();
  return IsEquality(both.a()) && IsEquality(both.b());
}

// `if r == 0: sum[i] = 0` starts a reduction. It marks no boundary of the data.
bool StartsReduction(const tir::If& branch) {
  if (branch.else_case() || !IsEquality(branch.condition())) return false;
  const std::vector<tir::Var> tested = tir::Collect<tir::Var>(branch.condition());
  const auto is_placed_by_test = [&tested](const tir::Store& store) {
    const tir::Load place = tir::Load::Make(store.buffer(), store.indices());
    return std::all_of(tested.begin(), tested.end(),
                       [&place](const tir::Var& var) { return tir::Mentions(place, var); });
  };
  const std::vector<tir::Store> stores = tir::Collect<tir::Store>(branch.then_case());
  return !std::all_of(stores.begin(), stores.end(), is_placed_by_test);
}

class Surveyor {
 public:
  Surveyor(core::Nest outer, Translator& translator)
      : survey_{std::move(outer), {}}, translator_(&translator) {}

  void Visit(const tir::Node& node) {
    if (const auto expr = node.As<tir::Expr>()) {
      VisitExpr(*expr);
    } else if (const auto loop = node.As<tir::For>()) {
      VisitExpr(loop->min());
      VisitExpr(loop->extent());
      const auto iterator = translator_->LiftLoop(*loop);
      if (iterator) {
        survey_.nest.iterators.push_back(*iterator);
        loops_.push_back(iterator->symbol);
      }
      Visit(loop->body());
      if (iterator) loops_.pop_back();
    } else if (const auto realize = node.As<tir::Realize>()) {
      VisitBranches(realize->predicate(), realize->block().body(), tir::NoOp());
    } else if (const auto branch = node.As<tir::If>()) {
      if (StartsReduction(*branch)) {
        Guarded(core::Cond(), /*by_data=*/true, branch->then_case());
      } else {
        VisitBranches(branch->condition(), branch->then_case(),
                      branch->else_case().value_or(tir::NoOp()));
      }
    } else {
      if (const auto store = node.As<tir::Store>())
        AddAccess(store->buffer(), store->indices(), true);
      VisitChildren(node);
    }
  }

  Survey Take() { return std::move(survey_); }

 private:
  void VisitExpr(const tir::Expr& expr) {
    const Translator::Meaning& meaning = translator_->MeaningOf(expr);
    if (meaning.value || meaning.cond) {
      if (meaning.is_piecewise)
        AddSite(meaning.value ? *meaning.value : core::Select(*meaning.cond, 1, 0));
    } else if (const auto choice = expr.As<tir::Choice>()) {
      VisitBranches(choice->condition(), choice->if_true(), choice->if_false());
    } else if (const auto window = translator_->LiftWindow(expr)) {
      survey_.nest.iterators.push_back(*window);
      loops_.push_back(window->symbol);
      VisitChildren(expr);
      loops_.pop_back();
    } else {
      if (const auto load = expr.As<tir::Load>()) AddAccess(load->buffer(), load->indices(), false);
      VisitChildren(expr);
    }
  }

  void VisitChildren(const tir::Node& node) {
    tir::ForEachChild(node, [this](const tir::Node& child) { Visit(child); });
  }

  void VisitBranches(const tir::Expr& condition, const tir::Node& if_true,
                     const tir::Node& if_false) {
    VisitExpr(condition);
    const bool by_data = !translator_->MeaningOf(condition).cond;
    Guarded(translator_->Implied(condition, true), by_data, if_true);
    Guarded(translator_->Implied(condition, false), by_data, if_false);
  }

  void Guarded(const core::Cond& cond, bool by_data, const tir::Node& code) {
    const core::Cond outer_guard = std::exchange(guard_, guard_ && cond);
    const bool outer_by_data = std::exchange(guarded_by_data_, guarded_by_data_ || by_data);
    Visit(code);
    guard_ = outer_guard;
    guarded_by_data_ = outer_by_data;
  }

  void AddSite(const core::Expr& value) {
    std::vector<core::Cond>& guards = guards_seen_[value];
    if (std::find(guards.begin(), guards.end(), guard_) != guards.end()) return;
    guards.push_back(guard_);
    survey_.nest.sites.push_back({value, guard_, loops_});
  }

  void AddAccess(const tir::Buffer& buffer, const std::vector<tir::Expr>& indices, bool is_store) {
    core::Access access{{}, guard_, guarded_by_data_, is_store, loops_};
    for (const tir::Expr& index : indices) access.indices.push_back(translator_->Lift(index));
    const std::vector<tir::Buffer>& seen = survey_.buffers;
    const auto is_it = [&buffer](const tir::Buffer& other) { return other.SameAs(buffer); };
    access.buffer = std::find_if(seen.begin(), seen.end(), is_it) - seen.begin();
    survey_.nest.accesses.push_back(std::move(access));
    survey_.buffers.push_back(buffer);
  }

  Survey survey_;
  Translator* translator_;
  std::vector<core::SymbolId> loops_;
  core::Cond guard_;
  bool guarded_by_data_ = false;
  std::map<core::Expr, std::vector<core::Cond>, core::StructuralOrder> guards_seen_;
};

}  // namespace

Survey SurveyCode(const tir::Stmt& code, core::Nest outer, Translator& translator) {
  Surveyor surveyor(std::move(outer), translator);
  surveyor.Visit(code);
  return surveyor.Take();
}

std::vector<core::Cond> LikelyConditions(const tir::Stmt& code, Translator& translator) {
  std::vector<core::Cond> likely;
  for (const tir::Unary& unary : tir::Collect<tir::Unary>(code)) {
    if (tir::Call::Matches(unary)) likely.push_back(translator.Implied(unary.operand(), true));
  }
  return likely;
}

}  // namespace padsched
