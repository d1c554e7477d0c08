// Which part of an earlier stage a part of a later one needs. A CPU's strips ask this along one
// axis, and a GPU's boxes along each.
//
// The answer is a guess from the interior, which is then proved at the edges too. Under a circular
// pad, the first part needs the last positions. Such a stage lies on a ring: in a part's buffer,
// position -1 is the last one, and position `n` the first.
#pragma once

#include <optional>
#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

// For the last stage's positions `begin` to `end - 1`, a stage computes its own from
// `scale * begin + first` to `scale * (end - 1) + last`, as far as it has them.
struct Reach {
  int64_t scale = 1;
  int64_t first = 0;
  int64_t last = 0;
  bool is_ring = false;

  core::Interval Over(const core::Expr& begin, int64_t count) const {
    return {begin * scale + first, (begin + count - 1) * scale + last + 1};
  }
  // What `step` needs of the stage before, for this reach of the stage that takes it.
  Reach Through(const Reach& step) const;
  // Nothing if their scales differ.
  std::optional<Reach> Joined(const Reach& other) const;
};

struct StageRead {
  size_t producer;
  size_t consumer;
  std::vector<core::Expr> indices;
  std::vector<core::Expr> interior;  // The same, where they meet no boundary.
};

// Those of the later consumers first. Refuses an index that depends on data.
std::vector<StageRead> ReadsBetween(const std::vector<BlockAnalysis>& stages);

// What holds in each iteration of a stage and of its windows, and in those of its interior.
core::Facts Inside(const BlockAnalysis& stage);
core::Facts InInterior(const BlockAnalysis& stage);

// The reach of `index` over one of the stage's axes. Nothing unless it is a window along that.
std::optional<Reach> StepAlong(const core::Expr& index, const BlockAnalysis& stage, size_t axis);

// Whether `index`, of an axis of `size`, lies in `held`. An axis of at most `short_size` may be
// shorter than its pad too, so it is argued apart.
bool LiesWithin(const core::Expr& index, const core::Expr& size, const core::Interval& held,
                int64_t short_size, const core::Facts& facts);

// Whether `read` finds the same position of a ring of `period` along `axis` as the interior's index
// does, on any lap. It follows the consumer's iterator `along`.
bool GoesRound(const StageRead& read, size_t axis, const core::Expr& period,
               const core::Iterator& along, bool is_consumer_a_ring);

}  // namespace padsched
