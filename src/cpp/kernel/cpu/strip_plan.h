// Plans a chain of stages a strip at a time, so that what passes between them stays in the cache.
//
// A strip is some positions along one axis of the last stage, such as 32 rows, at one position of
// each axis before it. Every earlier stage computes the rows that the strip needs of it. Where a
// filter reads beyond its own rows, neighbouring strips both compute those.
//
// Under a circular pad, the first strip needs the last rows. Such a stage's rows lie on a ring: in
// a strip's buffer, row -1 is the last row, and row `n` the first.
#pragma once

#include <vector>

#include "analysis/chain.h"

namespace padsched {

// For the last stage's rows `begin` to `end - 1`, a stage computes its rows from
// `scale * begin + first` to `scale * (end - 1) + last`, as far as it has them.
struct Reach {
  int64_t scale = 1;
  int64_t first = 0;
  int64_t last = 0;
  bool is_ring = false;
  core::Expr end = 0;  // No strip computes a row from here on.
};

struct StageRead {
  size_t producer;
  size_t consumer;
  std::vector<core::Expr> indices;
  core::Expr interior_row;  // Its index along the strips' axis, where it meets no boundary.
};

struct StripPlan {
  size_t axis = 0;
  int64_t rows = 1;            // Of the last stage, in one strip.
  core::Iterator strip;        // Counts the strips along the axis.
  std::vector<Reach> reaches;  // One for each stage.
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
