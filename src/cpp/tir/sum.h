// A sum of any number of terms, as an expression.
//
// TVM has no such node, and cannot compile this one. It exists while a block is analysed and
// rewritten, and lift/sum_loops.h turns it from and into statements.
#pragma once

#include "tir/stmt.h"

namespace padsched::tir {

struct SumForm {
  Kind operation = Kind::kAdd;  // Any of two operands, such as a maximum.
  bool is_total_first = true;   // Among those operands.
  bool is_window = false;       // Its counter is a loop like any other to the analysis.
  bool continues = false;       // It is a sum's term, and its own terms go into that one's total.
};

// `start + term(0) + ... + term(count - 1)`, added from left to right. It is stored as a `Let` of
// its counter, so that every walk sees the counter defined.
class Sum : public Let {
 public:
  using Let::Let;
  static bool Matches(const Node& node);
  static Sum Make(const Var& counter, const Expr& count, const Expr& start, const Expr& term,
                  const SumForm& form = {});

  Var counter() const { return var(); }
  Expr count() const;
  Expr start() const;
  Expr term() const { return body(); }
  SumForm form() const;

  Sum With(const Expr& count, const Expr& start, const Expr& term) const {
    return Make(counter(), count, start, term, form());
  }
};

}  // namespace padsched::tir
