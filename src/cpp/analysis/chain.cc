#include "analysis/chain.h"

#include <algorithm>

#include "analysis/overlap.h"
#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// Each stage runs in the place of the last, and so after any other statement that lies between.
void CheckMovable(const std::vector<BlockAnalysis>& stages, const tir::Stmt& body) {
  const tir::Function& function = stages[0].site.function;
  std::vector<tir::Buffer> waiting;
  size_t next = 0;
  for (const tir::Stmt& stmt : tir::StatementsOf(body)) {
    if (stmt.SameAs(stages[next].site.Loops().at(0))) {
      for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(stmt)) waiting.push_back(buffer);
      if (++next == stages.size()) return;
      continue;
    }
    if (waiting.empty()) continue;
    for (const tir::Call& call : tir::Collect<tir::Call>(stmt)) {
      if (call.MayWriteState()) throw Refusal("a call between them may write anything");
    }
    for (const tir::Store& store : tir::Collect<tir::Store>(stmt)) {
      for (const tir::Buffer& buffer : waiting) {
        if (OverlapOf(buffer, store.buffer(), function) != Overlap::kNone)
          throw Refusal(Quoted(buffer.name()) + " is overwritten between them");
      }
    }
  }
  throw Refusal("they are not in order at the top of their function");
}

}  // namespace

void CheckPlainStage(const BlockAnalysis& stage) {
  if (!IsUnscheduled(stage) || !tir::Store::Matches(stage.body) || !OutputOf(stage).IsDense())
    throw Refusal("it is not one store in loops of its own");
  const std::vector<tir::IterVar> iterators = stage.site.block().iterators();
  const auto& indices = stage.survey.nest.accesses.at(0).indices;
  const std::vector<tir::Expr> shape = OutputOf(stage).shape();
  if (indices.empty() || indices.size() > iterators.size()) throw Refusal("it has too few axes");
  for (size_t i = 0; i < iterators.size(); ++i) {
    const core::Policy policy = PolicyOfAxis(stage, i).value_or(core::Policy::kAuto);
    if (iterators[i].IsSpatial() != (i < indices.size()) || policy != core::Policy::kAuto)
      throw Refusal("its loops are in an order, or have policies, of their own");
    if (i >= indices.size()) continue;
    const std::optional<core::Expr>& index = indices[i];
    if (!index ||
        !stage.facts.With(stage.InDomain()).Proves(core::Equal(*index, stage.axes[i].Value())) ||
        stage.translator->Lift(shape[i]) != stage.axes[i].range.end) {
      throw Refusal("it does not store at its own iterators");
    }
  }
}

std::vector<tir::Load> LoadsOfSums(const BlockAnalysis& after, const BlockAnalysis& sums) {
  const size_t rank = OutputOf(sums).shape().size();
  if (after.axes.size() != rank) throw Refusal("the last has other axes");
  const core::Facts facts = after.facts.With(after.InDomain());
  std::vector<tir::Load> loads;
  for (const tir::Load& load : tir::Collect<tir::Load>(after.body)) {
    if (!load.buffer().SameAs(OutputOf(sums))) continue;
    for (size_t i = 0; i < rank; ++i) {
      const auto index = after.translator->Lift(load.indices()[i]);
      if (!index || after.axes[i].range.end != sums.axes[i].range.end ||
          !facts.Proves(core::Equal(*index, after.axes[i].Value()))) {
        throw Refusal("the last does not work element by element");
      }
    }
    loads.push_back(load);
  }
  if (loads.empty()) throw Refusal("the last does not read the sums");
  return loads;
}

size_t PlaceOfWindow(const std::vector<BlockAnalysis>& stages) {
  const auto reduces = [](const BlockAnalysis& stage) {
    return stage.site.block().init().has_value();
  };
  const size_t place = reduces(stages.at(0)) ? 0 : 1;
  if (std::count_if(stages.begin(), stages.end(), reduces) != 1 || !reduces(stages.at(place)) ||
      stages.size() > place + 2) {
    throw Refusal("they are not one reduction, with at most one stage before it and one after");
  }
  return place;
}

void CheckChain(const std::vector<BlockAnalysis>& stages) {
  for (const BlockAnalysis& stage : stages) CheckPlainStage(stage);
  const tir::Function& function = stages[0].site.function;
  const tir::Block root = function.body().To<tir::Realize>().block();
  CheckMovable(stages, root.body());
  tir::Replacements removed;
  for (const BlockAnalysis& stage : stages)
    removed.emplace(stage.site.Loops().at(0).id(), tir::NoOp());
  const tir::Stmt rest = tir::Replace(root.body(), removed);
  for (size_t i = 0; i < stages.size(); ++i) {
    const tir::Buffer& output = OutputOf(stages[i]);
    const bool is_last = i + 1 == stages.size();
    if (!is_last && (!tir::Contains(root.allocations(), output) || tir::Mentions(rest, output)))
      throw Refusal(Quoted(output.name()) + " is used elsewhere");
    for (size_t other = 0; other < i; ++other) {
      for (const tir::Buffer& buffer :
           tir::Collect<tir::Buffer>(stages[other].site.block().body())) {
        if (OverlapOf(buffer, output, function) != Overlap::kNone)
          throw Refusal("an earlier stage uses " + Quoted(output.name()));
      }
    }
    const auto init = stages[i].site.block().init();
    if (init && !tir::Collect<tir::Load>(*init).empty()) throw Refusal("its `init` loads");
  }
}

}  // namespace padsched
