// TVM's passes over functions, and the attributes and targets that they go by.
#pragma once

#include <functional>
#include <string>

#include "tir/stmt.h"

namespace padsched::tir {

// A pass that applies `rewrite` to each function, at every level of optimization.
Node MakePass(const std::string& name, const std::function<Function(const Function&)>& rewrite);

bool HasAttribute(const Function& function, const std::string& key);
Function WithFlag(const Function& function, const std::string& key);

class Target : public Node {
 public:
  using Node::Node;
  // The function's own target, or the current one, or else a plain CPU.
  static Target Of(const Function& function);

  // The width of its vector registers. 0 unless it is LLVM's.
  int VectorBits() const;
};

// Throws a ValueError for a machine that LLVM does not know, whose features it ends the process on.
void CheckTriple(const std::string& triple);

}  // namespace padsched::tir
