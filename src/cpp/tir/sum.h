// A sum of any number of terms, as an expression.
//
// TVM has no such node, and cannot compile this one. It exists while a block is analysed and
// rewritten, and lift/sum_loops.h turns it from and into statements.
#pragma once

#include "tir/stmt.h"

namespace padsched::tir {

// `start + term(0) + ... + term(count - 1)`, added from left to right. It is stored as a `Let` of
// its counter, so that every walk sees the counter defined.
class Sum : public Let {
 public:
  using Let::Let;
  static bool Matches(const Node& node);
  static Sum Make(const Var& counter, const Expr& count, const Expr& start, const Expr& term);

  Var counter() const { return var(); }
  Expr count() const;
  Expr start() const;
  Expr term() const { return body(); }
};

// Allocates `buffer` for the rest of its sequence.
Stmt Allocate(const Buffer& buffer);

}  // namespace padsched::tir
