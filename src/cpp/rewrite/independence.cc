#include "rewrite/independence.h"

#include <algorithm>

#include "rewrite/refusal.h"

namespace padsched::rewrite {
namespace {

using tir::Kind;

// The buffer that owns the memory, behind the local names that enclosing blocks give it.
tir::Buffer Storage(tir::Buffer buffer, const BlockSite& site) {
  for (auto stmt = site.path.rbegin(); stmt != site.path.rend(); ++stmt) {
    if (stmt->kind() != Kind::kBlock) continue;
    for (const tir::MatchBuffer& match : stmt->To<tir::Block>().matches()) {
      if (match.buffer().SameAs(buffer)) buffer = match.source();
    }
  }
  return buffer;
}

// Whether `store` plainly gives each value of `axis` a place of its own.
bool Separates(const core::Access& store, const core::Iterator& axis) {
  std::vector<core::Atom> parts;
  for (const auto& index : store.indices) {
    if (!index) continue;
    if (index->Slope(axis.symbol).value_or(0) != 0) return true;
    for (const core::Term& term : index->terms()) {
      if (term.atom->op == core::Op::kProduct && term.atom->DependsOn(axis.symbol)) return true;
      if (term.atom->IsDivision() && term.atom->DependsOn(axis.symbol)) parts.push_back(term.atom);
    }
  }
  const auto is_remainder = [](const core::Atom& part) { return part->IsRemainder(); };
  return axis.range.Extent() == 1 || (std::any_of(parts.begin(), parts.end(), is_remainder) &&
                                      !std::all_of(parts.begin(), parts.end(), is_remainder));
}

}  // namespace

void CheckPlainBody(const BlockAnalysis& analysis) {
  const tir::Block block = analysis.site.block();
  for (const tir::IterVar& iterator : block.iterators()) {
    if (iterator.IsSpatial()) continue;
    throw Refusal(
        "its iterator " + Quoted(iterator.var().name()) + " is not spatial, and pieces " +
        "would change the order of a reduction. `padsched.partition` cuts such loops in place");
  }
  if (block.init()) throw Refusal("it has an `init` statement");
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

void CheckIndependentIterations(const BlockAnalysis& analysis) {
  const auto& accesses = analysis.survey.nest.accesses;
  for (size_t i = 0; i < accesses.size(); ++i) {
    if (!accesses[i].is_store) continue;
    const tir::Buffer written = Storage(analysis.survey.buffers[i], analysis.site);
    for (size_t other = 0; other < accesses.size(); ++other) {
      if (!Storage(analysis.survey.buffers[other], analysis.site).SameAs(written)) continue;
      if (!accesses[other].is_store)
        throw Refusal("it both reads and writes " + Quoted(written.name()));
      if (accesses[other].indices != accesses[i].indices) {
        throw Refusal("it writes " + Quoted(written.name()) + " at several indices");
      }
    }
    for (const core::Iterator& axis : analysis.axes) {
      if (Separates(accesses[i], axis)) continue;
      throw Refusal("several values of its iterator " +
                    Quoted(analysis.translator->VarOf(axis.symbol).name()) +
                    " may write the same element of " + Quoted(written.name()));
    }
  }
}

}  // namespace padsched::rewrite
