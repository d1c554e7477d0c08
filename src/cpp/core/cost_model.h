// AUTO's judgement of whether cutting one loop pays. docs/benchmarks.md has the measurements.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"

namespace padsched::core {

struct Machine {
  int vector_lanes = 8;  // Of 32 bits each.
};

struct LoopToJudge {
  const Nest* nest = nullptr;  // Of the loop and all that it holds. The loop is its first iterator.
  Facts facts;                 // What holds just outside it.
  Cond own_interior;           // What this cut makes true in its interior.
  Cond inner_interior;         // What cuts of inner loops make true in theirs.
  int64_t interior_trips = 0;
  int64_t entries = 1;  // How often the loop is started.
  // Whether the inner loops are cut in this loop's edges too, so that those cost nothing extra.
  bool edges_stay_fast = false;
  // The parts beyond a seam: what holds in each, and its iterations.
  std::vector<std::pair<Cond, int64_t>> other_work;
};

struct Verdict {
  bool cut = false;
  std::string reason;
};

Verdict JudgeCut(const LoopToJudge& loop, const Interior& interior, const Machine& machine);

// For a loop over a GPU's blocks. Each thread pays for all boundary logic, and the branch is
// uniform.
Verdict JudgeBlockCut(int64_t interior_blocks, int64_t blocks);

}  // namespace padsched::core
