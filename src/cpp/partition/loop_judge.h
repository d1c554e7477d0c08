// Decides for each loop whether it is cut: by its policy, by what is safe, and by the cost model.
//
// The inner loops of a part beyond a seam are judged on their own. A condition that cannot be
// solved for the loop's variable is tested once in each iteration.
#pragma once

#include <string>
#include <vector>

#include "analysis/decisions.h"
#include "analysis/loop_nest.h"
#include "core/cost_model.h"

namespace padsched {

// The loops of a kernel that its builder has plans of its own for.
struct LoopRoles {
  std::optional<tir::Var> chunks;      // Deals out parts of the next loop to threads. Never cut.
  std::optional<tir::Var> vector_row;  // Keeps its policy, and is cut as it is vectorized.
  // Whether edges of symbolic place may share one body, in a loop marked with kEdgesKey.
  bool joins_edges = false;

  bool IsChunks(const tir::For& loop) const { return chunks && loop.var().SameAs(*chunks); }
  bool IsRow(const tir::For& loop) const { return vector_row && loop.var().SameAs(*vector_row); }
};

// Where in a partly cut nest a loop stands.
struct LoopContext {
  Scope scope;
  bool in_edge = false;
  bool past_seam = false;  // In other work than that of the nest's interior.
  int64_t entries = 1;     // How often this place runs, for typical sizes.
  int copies = 1;          // How many bodies the ALWAYS loops and seams around it have made of it.
  bool on_gpu = false;
  std::vector<core::SymbolId> thread_indices;
  // The interior of the loops around it that hold a barrier. Their cut is a branch around each
  // statement between the barriers.
  core::Cond postponed;

  explicit LoopContext(Scope top) : scope(std::move(top)) {}
};

// How a cut is written out.
enum class CutForm : uint8_t {
  kRanges,             // One loop for each part.
  kBranchOnPart,       // A parallel or thread-bound loop stays one loop, and its body branches.
  kTestEachIteration,  // The interior iterations of a fused loop are not contiguous.
  kTestWholeLoop,      // A vectorized or unrolled loop must keep its constant extent.
};

// Whether a branch may be put around it.
bool IsBetweenBarriers(const tir::Stmt& code);
// `code` as it runs where `test` holds, if that is simpler than it is anywhere in `scope`.
std::optional<tir::Stmt> SimplerWhere(const core::Cond& test, const tir::Stmt& code,
                                      const Scope& scope, Translator& translator);

CutForm FormOf(const tir::For& loop, const LoopCut& cut);

class LoopJudge {
 public:
  LoopJudge(const LoopNest& nest, const core::Machine& machine, LoopRoles roles,
            Translator& translator)
      : nest_(&nest), machine_(machine), roles_(std::move(roles)), translator_(&translator) {}

  const LoopRoles& roles() const { return roles_; }
  const core::Machine& machine() const { return machine_; }
  // Where `loop` would be cut: at the ends of the interior, and at any seams.
  LoopCut CutOf(const tir::For& loop, const LoopContext& context) const;
  LoopDecision Decide(const tir::For& loop, const LoopCut& cut, const LoopContext& context) const;
  bool WouldEncloseBarrier(const tir::For& loop, const LoopCut& cut,
                           const LoopContext& context) const;
  LoopContext Enter(const tir::For& loop, const core::Iterator& iterator,
                    LoopContext context) const;
  // Refuses if a loop marked ALWAYS has nothing to cut even before any other loop is cut.
  void RefuseIdleAlways(const tir::For& outermost, const Scope& scope,
                        const std::string& block) const;

 private:
  // Whether the threads of a block could disagree on where the loop is cut.
  bool Diverges(const tir::For& loop, const LoopCut& cut, const LoopContext& context) const;
  std::optional<std::string> Obstacle(const tir::For& loop, const LoopCut& cut,
                                      const LoopContext& context) const;
  // Whether `interior` makes any statement between the barriers of `code` simpler.
  bool GainsBetweenBarriers(const tir::Stmt& code, const core::Cond& interior, Scope scope) const;
  core::Verdict Weigh(const tir::For& loop, const LoopCut& cut, const LoopContext& context) const;

  const LoopNest* nest_;
  core::Machine machine_;
  LoopRoles roles_;
  Translator* translator_;
};

}  // namespace padsched
