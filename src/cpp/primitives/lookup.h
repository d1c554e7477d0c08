// Finds blocks and loops in a schedule without adding to its trace.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tir/schedule.h"

namespace padsched {

using HandleOrName = std::variant<tir::Handle, std::string>;

struct FoundBlock {
  std::string function_name;
  tir::Function function;
  tir::Block block;
};

// Refuses a stale handle.
tir::Stmt StatementOf(const tir::Schedule& schedule, const tir::Handle& handle);

// A name is looked up in the function being worked on, or else in all of them.
FoundBlock FindBlock(const tir::Schedule& schedule, const HandleOrName& block);

// For a name, this does add to the trace.
tir::Handle HandleOf(const tir::Schedule& schedule, const HandleOrName& block,
                     const FoundBlock& found);

// The position of `loop` among the block's loops. Refuses any other loop.
int64_t DepthOf(const tir::For& loop, const FoundBlock& found);

// Such as "`h`, `w`", or "none".
std::string Listed(const std::vector<std::string>& names);

}  // namespace padsched
