// Counts the work along one row of a stage, from which the plan estimates its time.
#pragma once

#include <cstdint>

#include "analysis/block_analysis.h"

namespace padsched {

struct RowWork {
  int64_t operations = 0;   // On data, for each iteration. Loads count, and slow ones count more.
  int64_t logic = 0;        // The choices and divisions in its indices that move along the row.
  double scalar_share = 0;  // Of the row's elements at typical sizes, those that get no vectors.
};

// The row runs along the last spatial axis. It tries one vector in each long part of that.
RowWork CountRowWork(const BlockAnalysis& stage, int lanes);

}  // namespace padsched
