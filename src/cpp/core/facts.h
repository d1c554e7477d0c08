// What is known at one place in a program, and what follows from it.
//
// Every rewrite rests on this prover alone. Where to cut is a heuristic, and a poor cut only
// leaves boundary logic in place; a condition is dropped only when it is proved here.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/expr.h"
#include "core/inequalities.h"

namespace padsched::core {

class Facts {
 public:
  [[nodiscard]] Facts With(const Cond& cond) const;

  // False means "not shown", and says nothing about the opposite.
  bool Proves(const Cond& cond) const;
  bool IsContradictory() const;
  ConstantBounds Bounds(const Expr& expr) const;
  // What `simplify` gives for `atom`, computed once for each set of facts that bear on it.
  Expr Simplified(const Atom& atom, const std::function<Expr()>& simplify) const;

 private:
  struct Fact {
    Cond cond;  // A comparison or a disjunction.
    // A bit for each symbol, modulo 64. A collision only brings an idle fact into a proof.
    uint64_t symbols;
  };
  using Known = std::vector<std::shared_ptr<const Fact>>;

  Known RelatedTo(uint64_t symbols) const;
  bool Refutes(const Cond& claim, const Known& related) const;

  Known known_;
  // Shared with all facts derived from these: the axes of a pad pose the same questions in each
  // of its pieces. The key is the claim, followed by the facts that bear on it.
  using Question = std::pair<Cond, Known>;
  struct QuestionOrder {
    bool operator()(const Question& a, const Question& b) const;
  };
  struct Memory {
    std::map<Question, bool, QuestionOrder> refuted;
    std::map<Question, Expr, QuestionOrder> simplified;
  };
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

}  // namespace padsched::core
