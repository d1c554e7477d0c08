#include "analysis/independence.h"

#include <algorithm>

#include "analysis/overlap.h"
#include "core/injective.h"
#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

// An index that depends on data tells nothing apart, and is left out.
std::vector<core::Expr> PlaceOf(const BlockAnalysis& analysis, size_t access) {
  const auto& indices = analysis.survey.nest.accesses[access].indices;
  const std::vector<tir::Expr> strides = analysis.survey.buffers[access].strides();
  std::vector<core::Expr> place;
  for (const auto& index : indices) {
    if (index) place.push_back(*index);
  }
  // Constant strides may lay rows over each other. Others are the caller's to choose well.
  const auto is_constant = [](const tir::Expr& stride) { return stride.AsInt().has_value(); };
  if (strides.empty() || place.size() != strides.size() ||
      !std::all_of(strides.begin(), strides.end(), is_constant))
    return place;
  core::Expr offset;
  for (size_t i = 0; i < place.size(); ++i)
    offset = offset + place[i] * strides[i].AsInt().value_or(0);
  return {offset};
}

void CheckOwnPlaces(const BlockAnalysis& analysis, size_t store) {
  const std::vector<tir::IterVar> iterators = analysis.site.block().iterators();
  const std::vector<core::Expr> place = PlaceOf(analysis, store);
  std::vector<core::Iterator> spatial;
  for (size_t i = 0; i < iterators.size(); ++i) {
    const core::Iterator& axis = analysis.axes[i];
    const auto moves = [&axis](const core::Expr& index) { return index.DependsOn(axis.symbol); };
    if (iterators[i].IsSpatial() || std::any_of(place.begin(), place.end(), moves))
      spatial.push_back(axis);
  }
  if (const auto axis = core::CollidingAxis(place, spatial, analysis.facts)) {
    throw Refusal("several values of its iterator " +
                  Quoted(analysis.translator->VarOf(spatial[*axis].symbol).name()) +
                  " may write the same element of " +
                  Quoted(analysis.survey.buffers[store].name()));
  }
}

}  // namespace

bool Reduces(const tir::Block& block) {
  const std::vector<tir::IterVar> all = block.iterators();
  return block.init() ||
         !std::all_of(all.begin(), all.end(), std::mem_fn(&tir::IterVar::IsSpatial));
}

void CheckPlainBody(const BlockAnalysis& analysis) {
  const tir::Block block = analysis.site.block();
  if (!block.allocations().empty() || !block.matches().empty()) {
    throw Refusal("it allocates or matches buffers of its own");
  }
  tir::Walk(analysis.body, [](const tir::Node& node) {
    if (const auto call = node.As<tir::Call>(); call && call->MayWriteState()) {
      throw Refusal("it calls " + Quoted(call->callee()) + ", which may have side effects");
    }
    if (const auto realize = node.As<tir::Realize>()) {
      throw Refusal("it holds the block " + Quoted(realize->block().name()) +
                    ". Pass the innermost block, the one that does the padding");
    }
    const Kind kind = node.kind();
    if (!tir::IsExpr(node) && kind != Kind::kStore && kind != Kind::kIf && kind != Kind::kSeq &&
        kind != Kind::kBind && kind != Kind::kEvaluate) {
      throw Refusal("its body holds a " + node.type_name() + ", not only stores and branches");
    }
    return true;
  });
}

void CheckIndependentIterations(const BlockAnalysis& analysis, bool may_update) {
  const auto& accesses = analysis.survey.nest.accesses;
  const std::vector<tir::Buffer>& buffers = analysis.survey.buffers;
  for (size_t i = 0; i < accesses.size(); ++i) {
    if (!accesses[i].is_store) continue;
    const std::string name = Quoted(buffers[i].name());
    for (size_t other = 0; other < accesses.size(); ++other) {
      const bool is_first_use = accesses[other].buffer == other;
      const bool is_itself = buffers[other].SameAs(buffers[i]);
      if (is_first_use && !is_itself &&
          OverlapOf(buffers[other], buffers[i], analysis.site.function) == Overlap::kShared) {
        throw Refusal("it both " + std::string(accesses[other].is_store ? "writes " : "reads ") +
                      Quoted(buffers[other].name()) + " and writes " + name +
                      ", which may overlap");
      }
      if (!is_itself) continue;
      const bool is_same_place = accesses[other].indices == accesses[i].indices;
      if (!accesses[other].is_store && !(may_update && is_same_place))
        throw Refusal("it both reads and writes " + name);
      if (!is_same_place) throw Refusal("it writes " + name + " at several indices");
    }
    CheckOwnPlaces(analysis, i);
  }
}

bool HasIndependentUpdates(const BlockAnalysis& analysis) {
  const tir::Block block = analysis.site.block();
  const auto is_plain = [](const tir::Stmt& code) {
    const std::vector<tir::Stmt> all = tir::StatementsOf(code);
    return std::all_of(all.begin(), all.end(), [](const tir::Stmt& stmt) {
      return tir::Store::Matches(stmt) || tir::Bind::Matches(stmt);
    });
  };
  const tir::Stmt init = block.init().value_or(analysis.body);
  const std::vector<tir::Store> updates = tir::Collect<tir::Store>(analysis.body);
  const std::vector<tir::Store> starts = tir::Collect<tir::Store>(init);
  const auto is_same_buffer = [](const tir::Store& a, const tir::Store& b) {
    return a.buffer().SameAs(b.buffer());
  };
  if (!is_plain(analysis.body) || !is_plain(init) || updates.empty() ||
      !std::equal(updates.begin(), updates.end(), starts.begin(), starts.end(), is_same_buffer))
    return false;
  const std::vector<tir::Call> calls = tir::Collect<tir::Call>(block);
  if (std::any_of(calls.begin(), calls.end(), std::mem_fn(&tir::Call::MayWriteState))) return false;
  for (const tir::Load& load : tir::Collect<tir::Load>(block.init().value_or(tir::NoOp()))) {
    for (const tir::Store& start : starts) {
      if (OverlapOf(load.buffer(), start.buffer(), analysis.site.function) == Overlap::kShared)
        return false;
    }
  }
  try {
    CheckIndependentIterations(analysis, /*may_update=*/true);
  } catch (const Refusal&) {
    return false;
  }
  return true;
}

bool MayRunInPlace(const BlockAnalysis& analysis, bool as_one_tensor) {
  const tir::Stmt init = analysis.site.block().init().value_or(tir::NoOp());
  for (const tir::Store& start : tir::Collect<tir::Store>(init)) {
    for (const tir::Load& load : tir::Collect<tir::Load>(init)) {
      if (OverlapOf(start.buffer(), load.buffer(), analysis.site.function) == Overlap::kArguments)
        return true;
    }
  }
  const auto& accesses = analysis.survey.nest.accesses;
  const std::vector<tir::Buffer>& buffers = analysis.survey.buffers;
  for (size_t i = 0; i < accesses.size(); ++i) {
    for (size_t other = 0; other < accesses.size() && accesses[i].is_store; ++other) {
      const tir::Function& function = analysis.site.function;
      if (OverlapOf(buffers[i], buffers[other], function) != Overlap::kArguments) continue;
      if (!as_one_tensor || (accesses[other].indices != accesses[i].indices &&
                             MayBeOneTensor(buffers[i], buffers[other], function)))
        return true;
    }
  }
  return false;
}

}  // namespace padsched
