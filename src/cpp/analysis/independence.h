// Checks that a block's iterations may run in any order. Each throws a Refusal that says why not.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// The block's body is made of stores and branches without side effects.
void CheckPlainBody(const BlockAnalysis& analysis);

// Whether it has an `init`, or an iterator that is not spatial.
bool Reduces(const tir::Block& block);

// No spatial iteration reads or writes what another one writes, unless the caller passes arguments
// that overlap. With `may_update`, each may read its own element, as a reduction does.
void CheckIndependentIterations(const BlockAnalysis& analysis, bool may_update = false);

// That check with `may_update`, for a block of plain stores and no side effect.
bool HasIndependentUpdates(const BlockAnalysis& analysis);

// Whether arguments that overlap would make its iterations depend on each other. With
// `as_one_tensor`, only a call such as `f(a, a)` counts.
bool MayRunInPlace(const BlockAnalysis& analysis, bool as_one_tensor);

}  // namespace padsched
