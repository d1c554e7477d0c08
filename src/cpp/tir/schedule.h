// A live TVM schedule, and the stock passes that padsched runs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tir/stmt.h"

namespace padsched::tir {

// How a schedule and its trace refer to a block or a loop.
class Handle : public Node {
 public:
  using Node::Node;

  bool IsBlock() const { return type_name() == "s_tir.SBlockRV"; }
  bool IsLoop() const { return type_name() == "s_tir.LoopRV"; }
};

class Schedule : public Node {
 public:
  using Node::Node;
  static bool Matches(const Node& node) { return node.type_name() == "s_tir.Schedule"; }

  std::map<std::string, Function> Functions() const;
  std::optional<std::string> FunctionWorkedOn() const;
  // Nothing for a handle that is stale, or of another schedule.
  std::optional<Stmt> Get(const Handle& handle) const;
  // A new schedule of the same module, which works on the same function.
  Schedule Scratch() const;

  // The trace records these three.
  Handle GetBlock(const std::string& name, const std::string& function) const;
  template <typename Value>
  void Annotate(const Handle& handle, const std::string& key, const Value& value) const {
    detail::CallGlobal("s_tir.schedule.ScheduleAnnotate", *this, handle, key, value);
  }
  void Unannotate(const Handle& handle, const std::string& key) const;

  // Gives `function` the root block `root`. Loops keep their handles by keeping their variables,
  // and blocks by being listed in `kept`, old and new: first the one that was cut into pieces, and
  // then those around it, from the inside out.
  void ReplaceRoot(const Function& function, const Block& root,
                   const std::vector<std::pair<Block, Block>>& kept) const;
  // Puts `after` in the place of the function `name`, from which it differs in its buffers alone.
  // Every handle stays valid.
  void ReplaceBuffers(const std::string& name, const Function& after) const;
};

// Throws what TVM would throw if it analysed `function` for a schedule.
void CheckSchedulable(const Function& function);

// Whether TVM finds that `loops` take the block through each point of its domain exactly once.
bool CoversDomainOnce(const std::vector<For>& loops, const Realize& realize);

// The start of TVM's lowering: each buffer is placed and shrunk, and blocks lose their iterators.
Function PlanAllocations(const Function& function);

}  // namespace padsched::tir
