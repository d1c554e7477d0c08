// Lifts a piece of IR into the core's picture of a loop nest.
#pragma once

#include <vector>

#include "core/nest.h"
#include "lift/translator.h"

namespace padsched {

struct Survey {
  core::Nest nest;
  std::vector<tir::Buffer> buffers;  // One for each of the nest's accesses.
};

// Adds the loops, sites and accesses of `code` to `outer`, which holds the iterators around it.
Survey SurveyCode(const tir::Stmt& code, core::Nest outer, Translator& translator);

// The conditions in `code` that are marked `likely`. A Resolver drops the marks.
std::vector<core::Cond> LikelyConditions(const tir::Stmt& code, Translator& translator);

}  // namespace padsched
