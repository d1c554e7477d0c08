#include "analysis/block_analysis.h"

#include <algorithm>
#include <utility>

#include "core/regions.h"
#include "lift/coordinates.h"
#include "lift/directives.h"
#include "lift/refusal.h"
#include "lift/resolver.h"
#include "lift/rolls.h"
#include "lift/sum_loops.h"

namespace padsched {
namespace {

std::optional<core::Iterator> LiftAxis(const tir::IterVar& iterator, Translator& translator) {
  return translator.LiftIterator(iterator.var(), iterator.domain().min(),
                                 iterator.domain().extent());
}

}  // namespace

std::vector<tir::For> BlockSite::Loops() const {
  std::vector<tir::For> loops;
  for (const tir::Stmt& stmt : path) {
    if (stmt.kind() == tir::Kind::kBlock) loops.clear();
    if (const auto loop = stmt.As<tir::For>()) loops.push_back(*loop);
  }
  return loops;
}

size_t BlockSite::OwnLoopCount() const {
  const auto first_other = std::find_if_not(path.rbegin() + 1, path.rend(), tir::For::Matches);
  return first_other - (path.rbegin() + 1);
}

std::vector<BlockSite> BlocksOf(const tir::Function& function) {
  std::vector<BlockSite> sites;
  for (auto& path : tir::BlockPaths(function.body())) sites.push_back({function, std::move(path)});
  return sites;
}

BlockSite SiteOf(const tir::Function& function, const tir::Block& block) {
  for (const BlockSite& site : BlocksOf(function)) {
    if (site.block().SameAs(block)) return site;
  }
  throw Refusal("it is not a block of this function");
}

BlockAnalysis::BlockAnalysis(BlockSite block_site, Translator& block_translator, bool sees_periods)
    : site(std::move(block_site)),
      translator(&block_translator),
      body(ReadSurroundings(sees_periods)),
      survey(SurveyCode(body, Iterators(), block_translator)),
      interior(survey.nest) {
  // A limit that moves with a loop or a `let` inside the block means nothing outside it.
  const std::vector<tir::Var> inner = tir::DefinitionsUnder(body);
  const auto is_local = [&](const core::Expr& limit) {
    return std::any_of(inner.begin(), inner.end(), [&](const tir::Var& var) {
      return limit.DependsOn(translator->SymbolOf(var));
    });
  };
  std::vector<core::Expr> constraints = interior.constraints();
  constraints.erase(std::remove_if(constraints.begin(), constraints.end(), is_local),
                    constraints.end());
  cuts = core::CutAxes(axes, constraints, interior, facts);
}

// Fills in the members that come before `body`, and returns that.
tir::Stmt BlockAnalysis::ReadSurroundings(bool sees_periods) {
  const tir::Realize realize = site.realize();
  facts = translator->SignatureFacts(site.function);
  for (const tir::IterVar& iterator : realize.block().iterators()) {
    const auto axis = LiftAxis(iterator, *translator);
    if (!axis) {
      throw Refusal("the domain of its iterator " + Quoted(iterator.var().name()) +
                    " is not plain int32 or int64 arithmetic");
    }
    axes.push_back(*axis);
  }
  around.samples = translator->TypicalValues(site.function);
  for (size_t i = 0; i + 1 < site.path.size(); ++i) {
    const tir::Stmt& stmt = site.path[i];
    if (const auto block = stmt.As<tir::Block>()) {
      for (const tir::IterVar& iterator : block->iterators()) {
        const auto outer = LiftAxis(iterator, *translator);
        if (!outer) continue;
        around.iterators.push_back(*outer);
        facts = facts.With(outer->InRange());
      }
    } else if (const auto loop = stmt.As<tir::For>()) {
      if (const auto outer = translator->LiftLoop(*loop))
        loop_facts = loop_facts && outer->InRange();
    } else if (const auto branch = stmt.As<tir::If>()) {
      const bool taken = branch->then_case().SameAs(site.path[i + 1]);
      loop_facts = loop_facts && translator->Implied(branch->condition(), taken);
    }
  }
  RefuseIfTooLarge(realize.predicate());
  placement = translator->Implied(realize.predicate(), true);
  const std::vector<tir::Expr> bindings = realize.bindings();
  for (size_t i = 0; i < axes.size(); ++i) {
    RefuseIfTooLarge(bindings[i]);
    if (const auto value = translator->Lift(bindings[i])) {
      placement = placement && core::Equal(axes[i].Value(), *value);
    }
  }
  const tir::Stmt written = InlineIndexLets(realize.block().body(), *translator);
  around.likely = LikelyConditions(written, *translator);
  const tir::Stmt collapsed = CollapseSumLoops(written);
  if (!collapsed.SameAs(written)) RefuseIfTooLarge(collapsed);
  const core::Facts inside = facts.With(InDomain());
  around.may_have_phases = sees_periods;
  if (!sees_periods) return Resolver(*translator, inside)(collapsed);
  const tir::Stmt whole = WithIntegerCoordinates(collapsed, inside, *translator);
  const tir::Stmt resolved = Resolver(*translator, inside)(whole);
  tir::Stmt rolled = WithRollsInTwoPieces(resolved, axes, inside, *translator);
  has_restated_coordinates = !whole.SameAs(collapsed) || !rolled.SameAs(resolved);
  return rolled;
}

core::Nest BlockAnalysis::Iterators() const {
  core::Nest nest = around;
  nest.iterators.insert(nest.iterators.end(), axes.begin(), axes.end());
  return nest;
}

bool BlockAnalysis::HasBoundary() const {
  return std::any_of(cuts.begin(), cuts.end(), [](const auto& cut) { return cut.has_value(); });
}

bool BlockAnalysis::IsPad() const {
  const auto is_padded = [this](const core::Access& a) {
    return !a.is_store && interior.HasBoundaryLogic(a);
  };
  return HasBoundary() &&
         std::any_of(survey.nest.accesses.begin(), survey.nest.accesses.end(), is_padded);
}

bool IsUnscheduled(const BlockAnalysis& analysis) {
  const BlockSite& site = analysis.site;
  const std::vector<tir::For> loops = site.Loops();
  const std::vector<tir::Expr> bindings = site.realize().bindings();
  const auto is_block = [](const tir::Stmt& stmt) { return stmt.kind() == tir::Kind::kBlock; };
  if (std::count_if(site.path.begin(), site.path.end(), is_block) != 1 ||
      site.OwnLoopCount() != loops.size() ||
      std::any_of(site.path.begin(), site.path.end(), tir::If::Matches) ||
      !site.realize().predicate().IsTrue() || loops.size() != bindings.size() ||
      !site.block().allocations().empty() || !site.block().matches().empty()) {
    return false;
  }
  for (size_t i = 0; i < loops.size(); ++i) {
    const auto iterator = analysis.translator->LiftLoop(loops[i]);
    if (!iterator || !bindings[i].SameAs(loops[i].var()) ||
        loops[i].loop_kind() != tir::LoopKind::kSerial ||
        !loops[i].annotations().Without(kPolicyKey).empty() ||
        iterator->range.begin != analysis.axes[i].range.begin ||
        (iterator->range.begin != 0 && site.block().iterators()[i].IsSpatial()) ||
        iterator->range.end != analysis.axes[i].range.end) {
      return false;
    }
    for (size_t outer = 0; outer < i; ++outer) {
      if (tir::Mentions(loops[i].extent(), loops[outer].var())) return false;
    }
  }
  return true;
}

std::optional<core::Policy> PolicyOfAxis(const BlockAnalysis& analysis, size_t axis) {
  return PolicyOf(analysis.site.Loops().at(axis), analysis.site.realize());
}

bool StoresAtOwnIterators(const BlockAnalysis& analysis) {
  const auto& indices = analysis.survey.nest.accesses.at(0).indices;
  return std::equal(indices.begin(), indices.end(), analysis.axes.begin(), analysis.axes.end(),
                    [](const auto& index, const auto& axis) { return index == axis.Value(); });
}

core::Cond BlockAnalysis::InDomain() const {
  core::Cond inside;
  for (const core::Iterator& axis : axes) inside = inside && axis.InRange();
  return inside;
}

}  // namespace padsched
