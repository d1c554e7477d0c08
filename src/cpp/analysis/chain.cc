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
    for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(stmt)) {
      for (size_t i = 0; i < next; ++i) {
        if (OverlapOf(buffer, OutputOf(stages[i]), function) != Overlap::kNone)
          throw Refusal(Quoted(OutputOf(stages[i]).name()) + " is used between them");
      }
    }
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
  if (indices.size() > iterators.size()) throw Refusal("it has too few axes");
  const size_t rank = std::max<size_t>(indices.size(), 1);  // See plain_nests.h for a scalar.
  for (size_t i = 0; i < iterators.size(); ++i) {
    const core::Policy policy = PolicyOfAxis(stage, i).value_or(core::Policy::kAuto);
    if (iterators[i].IsSpatial() != (i < rank) || policy != core::Policy::kAuto)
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

void CheckGroup(const std::vector<BlockAnalysis>& stages) {
  for (const BlockAnalysis& stage : stages) CheckPlainStage(stage);
  const tir::Function& function = stages[0].site.function;
  CheckMovable(stages, function.body().To<tir::Realize>().block().body());
  for (size_t other = 0; other < stages.size(); ++other) {
    const tir::Block block = stages[other].site.block();
    for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(block.body())) {
      for (size_t i = 0; i < stages.size(); ++i) {
        const tir::Buffer& output = OutputOf(stages[i]);
        if (i == other || (i < other && buffer.SameAs(output))) continue;
        if (OverlapOf(buffer, output, function) != Overlap::kNone)
          throw Refusal("an earlier stage uses " + Quoted(output.name()));
      }
    }
    if (!tir::Collect<tir::Load>(block.init().value_or(tir::NoOp())).empty())
      throw Refusal("its `init` loads");
  }
}

std::vector<bool> UsedElsewhere(const std::vector<BlockAnalysis>& stages) {
  const tir::Block root = stages[0].site.function.body().To<tir::Realize>().block();
  tir::Replacements removed;
  for (const BlockAnalysis& stage : stages)
    removed.emplace(stage.site.Loops().at(0).id(), tir::NoOp());
  const std::vector<tir::Buffer> rest =
      tir::Collect<tir::Buffer>(tir::Replace(root.body(), removed));
  std::vector<bool> used;
  for (const BlockAnalysis& stage : stages) {
    const tir::Buffer& output = OutputOf(stage);
    used.push_back(!tir::Contains(root.allocations(), output) || tir::Contains(rest, output));
  }
  return used;
}

void CheckChain(const std::vector<BlockAnalysis>& stages) {
  CheckGroup(stages);
  const std::vector<bool> used = UsedElsewhere(stages);
  for (size_t i = 0; i < stages.size(); ++i) {
    const tir::Buffer& output = OutputOf(stages[i]);
    if (output.shape().empty()) throw Refusal("it has too few axes");
    if (used[i] && i + 1 < stages.size())
      throw Refusal(Quoted(output.name()) + " is used elsewhere");
  }
}

}  // namespace padsched
