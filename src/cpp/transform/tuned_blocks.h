// Undoes what MetaSchedule's stock steps do to a function that padsched is to finish.
#pragma once

#include <optional>

#include "tir/stmt.h"

namespace padsched {

// Gives each block one serial loop for each iterator again, and each reduction its `init`. Nothing,
// unless each loop nest of the function holds one block, or the two halves of one reduction, and
// runs each point of its domain once.
std::optional<tir::Function> RestorePlainLoops(const tir::Function& function);

}  // namespace padsched
