// Sets partition policies in a schedule, as annotations that its trace records.
#pragma once

#include <string>
#include <variant>

#include "core/policy.h"
#include "primitives/lookup.h"

namespace padsched {

using PositionOrName = std::variant<int64_t, std::string>;

void SetLoopPolicy(const tir::Schedule& schedule, const tir::Handle& loop, core::Policy policy);

// The other axes keep their policies, except those whose iterators a primitive has replaced.
void SetAxisPolicy(const tir::Schedule& schedule, const HandleOrName& block,
                   const PositionOrName& axis, core::Policy policy);

}  // namespace padsched
