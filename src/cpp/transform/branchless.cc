#include "transform/branchless.h"

#include <algorithm>
#include <array>

#include "core/branchless.h"
#include "core/simplify.h"
#include "lift/refusal.h"
#include "lift/translator.h"
#include "tir/sum.h"
#include "tir/walk.h"
#include "workarounds/allocations.h"
#include "workarounds/exact_values.h"

namespace padsched {
namespace {

using tir::Kind;

// Divisions, then branches, then selects, then the rest of the piecewise logic.
using Cost = std::array<int, 4>;

Cost CostOf(const tir::Node& node) {
  const Kind kind = node.kind();
  const auto choice = node.As<tir::Choice>();
  Cost cost{tir::IsDivision(kind) ? 1 : 0, choice && choice->is_lazy() ? 1 : 0, choice ? 1 : 0,
            kind == Kind::kMin || kind == Kind::kMax ||
                    (kind >= Kind::kEqual && kind <= Kind::kGreaterEqual)
                ? 1
                : 0};
  tir::ForEachChild(node, [&cost](const tir::Node& child) {
    const Cost part = CostOf(child);
    std::transform(cost.begin(), cost.end(), part.begin(), cost.begin(), std::plus<>());
  });
  return cost;
}

// Under `w % 2 == 0`, two vectors are blended more cheaply than one is gathered.
bool TestsPhase(const core::Cond& cond) {
  const std::vector<core::Expr> tests = cond.Comparisons();
  return std::any_of(tests.begin(), tests.end(), [](const core::Expr& test) {
    const auto& terms = test.terms();
    return terms.size() == 1 && terms[0].atom->IsRemainder() && terms[0].atom->b.AsConstant();
  });
}

class BranchlessRewriter {
 public:
  explicit BranchlessRewriter(Translator& translator) : translator_(&translator) {}

  tir::Node Visit(const tir::Node& node, const core::Facts& facts) {
    if (const auto expr = node.As<tir::Expr>()) return VisitExpr(*expr, facts);
    if (const auto loop = node.As<tir::For>()) {
      const auto iterator = translator_->LiftLoop(*loop);
      const auto body =
          Visit(loop->body(), iterator ? facts.With(iterator->InRange()) : facts).To<tir::Stmt>();
      return body.SameAs(loop->body()) ? node : loop->WithBody(body);
    }
    if (const auto realize = node.As<tir::Realize>()) return VisitRealize(*realize, facts);
    return tir::Rebuild(node, [&](const tir::Node& child) {
      if (tir::IsExpr(child)) return Visit(child, facts);
      return Visit(child, facts.With(translator_->GuardOf(node, child)));
    });
  }

 private:
  // Bindings and predicates stay as they are, since a schedule's primitives analyse them.
  tir::Node VisitRealize(const tir::Realize& realize, core::Facts facts) {
    facts = facts.With(translator_->Implied(realize.predicate(), true));
    const tir::Block block = realize.block();
    for (const tir::IterVar& iterator : block.iterators()) {
      const auto axis = translator_->LiftIterator(iterator.var(), iterator.domain().min(),
                                                  iterator.domain().extent());
      if (axis) facts = facts.With(axis->InRange());
    }
    const auto visit = [&](const tir::Node& child) { return Visit(child, facts); };
    const tir::Node rewritten = tir::Rebuild(block, [&](const tir::Node& child) {
      return IsStatement(child, block) ? visit(child) : child;
    });
    if (rewritten.SameAs(block)) return realize;
    tir::AccessRegions regions = block.regions();
    for (tir::BufferRegion& region : regions.reads) region = visit(region).To<tir::BufferRegion>();
    return realize.WithBlock(rewritten.To<tir::Block>().WithRegions(regions));
  }

  static bool IsStatement(const tir::Node& child, const tir::Block& block) {
    const auto init = block.init();
    return child.SameAs(block.body()) || (init && child.SameAs(*init));
  }

  tir::Expr VisitExpr(const tir::Expr& expr, const core::Facts& facts) {
    const Translator::Meaning& meaning = translator_->MeaningOf(expr);
    if (meaning.value || meaning.cond) {
      if (!meaning.is_piecewise) return expr;
      const tir::Expr candidate =
          meaning.value ? translator_->Emit(core::Branchless(*meaning.value, facts), expr.dtype(),
                                            meaning.is_wide)
                        : translator_->Emit(core::Simplify(*meaning.cond, facts), meaning.is_wide);
      return CostOf(candidate) < CostOf(expr) ? candidate : expr;
    }
    if (const auto choice = expr.As<tir::Choice>()) return VisitChoice(*choice, facts);
    if (const auto window = translator_->LiftWindow(expr)) {
      const auto sum = expr.To<tir::Sum>();
      return sum.With(sum.count(), sum.start(),
                      VisitExpr(sum.term(), facts.With(window->InRange())));
    }
    return tir::MapChildren(expr, [&](const tir::Node& child) { return Visit(child, facts); })
        .To<tir::Expr>();
  }

  tir::Expr VisitChoice(const tir::Choice& choice, const core::Facts& facts) {
    if (const auto load = AsOneLoad(choice)) return VisitExpr(*load, facts);
    const tir::Expr condition = VisitExpr(choice.condition(), facts);
    // A `Select` runs both branches, so a load in one must stay safe when the other is taken.
    const auto arm = [&](const tir::Expr& value, bool outcome) {
      return VisitExpr(
          value, choice.is_lazy() ? facts.With(translator_->Implied(condition, outcome)) : facts);
    };
    tir::Expr if_true = arm(choice.if_true(), true);
    const tir::Expr if_false = arm(choice.if_false(), false);
    if (condition.SameAs(choice.condition()) && if_true.SameAs(choice.if_true()) &&
        if_false.SameAs(choice.if_false()))
      return choice;
    // A literal that came out from behind its guard could be folded unsoundly: see exact_values.h.
    if (condition.IsTrue() && if_true.kind() == Kind::kLoad) return if_true;
    return tir::Choice::Make(condition.AsInt() ? choice.condition() : condition, if_true, if_false,
                             choice.is_lazy());
  }

  // `c ? x[i] : x[j]` is `x[c ? i : j]`.
  std::optional<tir::Load> AsOneLoad(const tir::Expr& expr) {
    const auto choice = expr.As<tir::Choice>();
    if (!choice) return expr.As<tir::Load>();
    const auto& cond = translator_->MeaningOf(choice->condition()).cond;
    if (!cond || TestsPhase(*cond)) return std::nullopt;
    const auto a = AsOneLoad(choice->if_true());
    const auto b = a ? AsOneLoad(choice->if_false()) : std::nullopt;
    if (!a || !b || !a->buffer().SameAs(b->buffer())) return std::nullopt;
    std::vector<tir::Expr> indices = a->indices();
    const std::vector<tir::Expr> others = b->indices();
    for (size_t i = 0; i < indices.size(); ++i) {
      const auto value = translator_->Lift(indices[i]);
      if (!value || !translator_->Lift(others[i])) return std::nullopt;
      if (value == translator_->Lift(others[i])) continue;
      const auto dtype =
          tir::DataType::Int(std::max(indices[i].dtype().bits(), others[i].dtype().bits()));
      indices[i] = tir::Choice::Make(choice->condition(), tir::Cast(dtype, indices[i]),
                                     tir::Cast(dtype, others[i]), /*lazy=*/true);
    }
    return tir::Load::Make(a->buffer(), indices);
  }

  Translator* translator_;
};

}  // namespace

tir::Stmt MakeBranchless(const tir::Stmt& code, const core::Facts& facts, Translator& translator) {
  return BranchlessRewriter(translator).Visit(code, facts).To<tir::Stmt>();
}

tir::Function MakeBranchless(const tir::Function& function) {
  try {
    RefuseIfTooLarge(function.body());
    Translator translator;
    const core::Facts facts = translator.SignatureFacts(function);
    const tir::Stmt body = MakeBranchless(function.body(), facts, translator);
    if (body.SameAs(function.body())) return function;
    const tir::Function rewritten = function.WithBody(KeepValuesExact(body));
    return GrowsBuffer(function, rewritten) || HidesSymbolicExtent(rewritten) ? function
                                                                              : rewritten;
  } catch (const Refusal&) {
    return function;
  }
}

}  // namespace padsched
