#include "kernel/cpu/row_work.h"

#include <algorithm>
#include <set>

#include "core/ordinary_sizes.h"
#include "kernel/cpu/loop_writer.h"
#include "kernel/cpu/vector_lanes.h"
#include "kernel/kernel.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

// A division, or a function such as `exp`, in plain operations.
constexpr int64_t kSlowOperation = 10;

int64_t DataOperations(const BlockAnalysis& stage) {
  int64_t count = 0;
  tir::Walk(stage.body, [&](const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return true;
    const Translator::Meaning& meaning = stage.translator->MeaningOf(*expr);
    if (meaning.value || meaning.cond || tir::Var::Matches(node) || expr->AsFloat()) return false;
    const bool is_function = tir::Call::Matches(node) && !tir::Choice::Matches(node);
    count += is_function || tir::IsDivision(node.kind()) ? kSlowOperation : 1;
    return true;
  });
  return count;
}

int64_t IndexLogic(const core::Nest& nest, const core::Iterator& row) {
  std::set<core::Atom> atoms;
  for (const core::GuardedValue& site : nest.sites) {
    for (const core::Atom& atom : core::AtomsOf(site.value)) {
      if (atom->op != core::Op::kSymbol && atom->DependsOn(row.symbol)) atoms.insert(atom);
    }
  }
  return static_cast<int64_t>(atoms.size());
}

bool FillsVector(const BlockAnalysis& stage, const core::Part& part, const core::Facts& facts,
                 int lanes) {
  Translator& translator = *stage.translator;
  const core::SymbolId row = stage.axes.back().symbol;
  const core::Expr start = LoopWriter(translator).Counter("step", 0).Value() * lanes;
  Lanes all;
  for (int lane = 0; lane < lanes; ++lane) all.push_back({{row, start + lane}});
  const core::Facts inside = facts.With(core::Substitute(part.holds, all.front()) &&
                                        core::Substitute(part.holds, all.back()));
  const auto store = Resolver(translator, facts.With(part.holds))(stage.body).As<tir::Store>();
  FlatViews views(translator);
  return store && VectorizeStore(*store, all, inside, views, translator);
}

}  // namespace

RowWork CountRowWork(const BlockAnalysis& stage, int lanes) {
  const BlockAnalysis rows = Restrict(stage, {});
  const core::Iterator& row = rows.axes.back();
  RowWork work{DataOperations(stage), IndexLogic(rows.survey.nest, row)};
  core::Facts facts = rows.facts.With(
      core::OrdinarySizes(rows.survey.nest, rows.axes, rows.cuts, rows.interior, rows.facts));
  for (size_t i = 0; i + 1 < rows.axes.size(); ++i) {
    const auto& cut = rows.cuts[i];
    facts = facts.With(rows.axes[i].InRange());
    if (cut) facts = facts.With(cut->interior.Contains(rows.axes[i].Value()));
  }
  const auto& cut = rows.cuts.back();
  const core::Part whole{core::Side::kInterior, row.range, row.InRange()};
  const auto length = static_cast<double>(rows.interior.Sample(row.range.Extent()));
  for (const core::Part& part : cut ? cut->parts : std::vector{whole}) {
    // A narrow edge is one step with the interior beside it.
    const int64_t own = rows.interior.Sample(part.range.Extent());
    if (own >= lanes && !FillsVector(rows, part, facts, lanes))
      work.scalar_share += static_cast<double>(own) / std::max(length, 1.0);
  }
  return work;
}

}  // namespace padsched
