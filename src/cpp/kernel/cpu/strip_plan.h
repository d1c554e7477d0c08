// Plans a chain of stages a strip at a time, so that what passes between them stays in the cache.
//
// A strip is some positions along one axis of the last stage, such as 32 rows, at one position of
// each axis before it. Every earlier stage computes the rows that the strip needs of it. Where a
// filter reads beyond its own rows, neighbouring strips both compute those.
#pragma once

#include <vector>

#include "analysis/chain.h"
#include "analysis/reach.h"

namespace padsched {

struct StripPlan {
  size_t axis = 0;
  int64_t rows = 1;              // Of the last stage, in one strip.
  core::Iterator strip;          // Counts the strips along the axis.
  std::vector<Reach> reaches;    // One for each stage.
  std::vector<core::Expr> ends;  // No strip computes a row of the stage from here on.
  std::vector<StageRead> reads;

  // The rows that a stage's buffer holds, and those of its own that are there once they are moved
  // by `lap`, which is a multiple of their number.
  core::Interval BufferRows(size_t stage) const;
  core::Interval RowsOf(size_t stage, const BlockAnalysis& analysis, const core::Expr& lap) const;
};

// The stages follow each other in their function, and share a translator. Refuses unless each read
// between them is proved to lie within its strip, and nothing else sees the order of their stores.
// `bytes` is about how much a strip should keep between its stages.
StripPlan PlanStrips(const std::vector<BlockAnalysis>& stages, int64_t bytes);

}  // namespace padsched
