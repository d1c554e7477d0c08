// A live TVM schedule, and the stock passes that padsched runs.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tir/stmt.h"

namespace padsched::tir {

class Schedule : public Node {
 public:
  using Node::Node;

  // Gives `function` the root block `root`. Loops keep their handles by keeping their variables,
  // and blocks by being listed in `kept`, old and new.
  void ReplaceRoot(const Function& function, const Block& root,
                   const std::vector<std::pair<Block, Block>>& kept) const;
};

// Throws what TVM would throw if it analysed `function` for a schedule.
void CheckSchedulable(const Function& function);

// Whether TVM finds that `loops` take the block through each point of its domain exactly once.
bool CoversDomainOnce(const std::vector<For>& loops, const Realize& realize);

// The start of TVM's lowering: each buffer is placed and shrunk, and blocks lose their iterators.
Function PlanAllocations(const Function& function);

}  // namespace padsched::tir
