// Checks that a block's iterations may run in any order. Each throws a Refusal that says why not.
#pragma once

#include "rewrite/block_analysis.h"

namespace padsched::rewrite {

// The block is spatial, and its body is made of stores and branches without side effects.
void CheckPlainBody(const BlockAnalysis& analysis);

// No iteration reads or writes what another one writes.
void CheckIndependentIterations(const BlockAnalysis& analysis);

}  // namespace padsched::rewrite
