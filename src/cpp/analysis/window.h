// Recognises a reduction over a window of fixed size.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// An unscheduled block that gives each total a start, and then updates it with each term.
struct PlainReduction {
  tir::Store init;
  tir::Store update;
};

std::optional<PlainReduction> MatchPlainReduction(const BlockAnalysis& analysis);

// The number of terms, if the block is an unscheduled reduction that UnrollWindow takes.
std::optional<int64_t> WindowSize(const BlockAnalysis& analysis);

// The one place where an update reads the value so far.
std::optional<tir::Load> Accumulator(const tir::Store& update);

}  // namespace padsched
