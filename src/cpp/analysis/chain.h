// Checks that several stages may become one kernel. Each throws a Refusal that says why not.
#pragma once

#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

inline const tir::Buffer& OutputOf(const BlockAnalysis& stage) {
  return stage.survey.buffers.at(0);
}

// It is unscheduled, with no policy, and its first iterators are the axes of its output.
void CheckPlainStage(const BlockAnalysis& stage);

// Those of `after` that load `sums`, which must be at its own iterators.
std::vector<tir::Load> LoadsOfSums(const BlockAnalysis& after, const BlockAnalysis& sums);

// The place of the one reduction in a chain, which may have one stage before it and one after.
size_t PlaceOfWindow(const std::vector<BlockAnalysis>& stages);

// They are plain stages, and nothing can tell if they run piece by piece in the place of the last.
void CheckGroup(const std::vector<BlockAnalysis>& stages);

// For each, whether its output is an argument, or is used by a stage that is not among them.
std::vector<bool> UsedElsewhere(const std::vector<BlockAnalysis>& stages);

// They are such a group, and only the output of the last is used elsewhere.
void CheckChain(const std::vector<BlockAnalysis>& stages);

}  // namespace padsched
