// A claim is proved by refuting its opposite. Each atom is an unknown, tied to its operands by
// linear axioms: `m = min(a, b)` gives `m <= a` and `m <= b`. If that system has a solution, the
// search splits on one disjunction, such as `m >= a or m >= b`, and must refute both halves.
//
// It gives up on most of non-linear arithmetic (a product is known by its sign alone), and after
// a fixed number of atoms or splits.
#include "core/facts.h"

#include <algorithm>
#include <utility>

#include "core/checked.h"

namespace padsched::core {
namespace {

constexpr int kMaxSystemsPerProof = 200;
constexpr size_t kMaxAtomsPerProof = 32;

class Search {
 public:
  void Assume(const Cond& cond) {
    if (cond.kind() == Cond::Kind::kAll) {
      for (const Cond& part : cond.parts()) Assume(part);
      return;
    }
    Describe(cond);
    Record(cond);
  }

  void Describe(const Expr& expr) {
    for (const Term& term : expr.terms()) {
      if (term.atom->op == Op::kSymbol || described_.size() >= kMaxAtomsPerProof) continue;
      if (described_.insert(term.atom).second) Describe(term.atom);
    }
  }

  // Axioms that need the sign of an operand wait until all linear knowledge is in.
  void DescribeNonLinearAtoms() {
    for (const Atom& atom : std::exchange(non_linear_, {})) {
      const Expr value(atom);
      if (atom->op == Op::kProduct) {
        if (!Holds(atom->a) || !Holds(atom->b)) continue;
        rows_.push_back(value);
        if (Holds(atom->a - 1)) rows_.push_back(value - atom->b);
        if (Holds(atom->b - 1)) rows_.push_back(value - atom->a);
      } else if (Holds(atom->b - 1)) {
        const bool non_negative = Holds(atom->a);
        if (non_negative) rows_.insert(rows_.end(), {value, atom->a - value});
        if (atom->IsRemainder()) rows_.push_back(atom->b - 1 - value);
        if (atom->op == Op::kFloorMod) rows_.push_back(value);
      }
    }
  }

  bool Refute() {
    if (--budget_ < 0) return false;
    if (HasNoSolution(rows_)) return true;
    if (next_split_ == splits_.size()) return false;
    const Cond split = splits_[next_split_++];
    const size_t row_count = rows_.size();
    const size_t split_count = splits_.size();
    const bool refuted =
        std::all_of(split.parts().begin(), split.parts().end(), [&](const Cond& c) {
          for (const Cond& part : c.Conjuncts()) Record(part);
          const bool half = Refute();
          rows_.resize(row_count);
          splits_.resize(split_count);
          return half;
        });
    --next_split_;
    return refuted;
  }

  const std::vector<Expr>& rows() const { return rows_; }

 private:
  void Record(const Cond& part) {
    if (part.kind() == Cond::Kind::kNonNegative) {
      rows_.push_back(part.expr());
    } else if (part.IsFalse()) {
      rows_.emplace_back(-1);
    } else {
      splits_.push_back(part);
    }
  }

  void Describe(const Cond& cond) {
    Describe(cond.expr());
    for (const Cond& part : cond.parts()) Describe(part);
  }

  void Describe(const Atom& atom) {
    const Expr value(atom);
    const Expr& a = atom->a;
    const Expr& b = atom->b;
    Describe(a);
    Describe(b);
    const bool by_constant = b.AsConstant().value_or(0) > 0;
    if (atom->op == Op::kMin) {
      Assume(GreaterEqual(a, value) && GreaterEqual(b, value) &&
             (GreaterEqual(value, a) || GreaterEqual(value, b)));
    } else if (atom->op == Op::kMax) {
      Assume(GreaterEqual(value, a) && GreaterEqual(value, b) &&
             (GreaterEqual(a, value) || GreaterEqual(b, value)));
    } else if (atom->op == Op::kSelect) {
      Assume((atom->cond && Equal(value, a)) || (!atom->cond && Equal(value, b)));
    } else if (atom->op == Op::kFloorDiv && by_constant) {
      Assume(Interval{0, b}.Contains(a - value * b));
    } else if (atom->op == Op::kFloorMod && by_constant) {
      Assume(Equal(value, a - FloorDiv(a, b) * b));
    } else {
      non_linear_.push_back(atom);
    }
  }

  bool Holds(const Expr& non_negative) {
    rows_.push_back(-non_negative - 1);
    const bool holds = HasNoSolution(rows_);
    rows_.pop_back();
    return holds;
  }

  std::vector<Expr> rows_;
  std::vector<Cond> splits_;
  size_t next_split_ = 0;
  std::set<Atom> described_;
  std::vector<Atom> non_linear_;
  int budget_ = kMaxSystemsPerProof;
};

uint64_t SymbolBits(const Expr& expr) {
  uint64_t bits = 0;
  for (const Term& term : expr.terms()) {
    for (const SymbolId id : term.atom->symbols)
      bits |= uint64_t{1} << (static_cast<unsigned>(id) % 64);
  }
  return bits;
}

uint64_t SymbolBits(const Cond& cond) {
  uint64_t bits = SymbolBits(cond.expr());
  for (const Cond& part : cond.parts()) bits |= SymbolBits(part);
  return bits;
}

}  // namespace

bool Facts::QuestionOrder::operator()(const Question& a, const Question& b) const {
  if (const int order = Compare(a.first, b.first)) return order < 0;
  if (a.second.size() != b.second.size()) return a.second.size() < b.second.size();
  for (size_t i = 0; i < a.second.size(); ++i) {
    if (a.second[i] == b.second[i]) continue;
    if (const int order = Compare(a.second[i]->cond, b.second[i]->cond)) return order < 0;
  }
  return false;
}

Facts Facts::With(const Cond& cond) const {
  Facts facts = *this;
  for (const Cond& part : cond.Conjuncts()) {
    if (std::any_of(known_.begin(), known_.end(),
                    [&part](const auto& fact) { return fact->cond == part; }))
      continue;
    facts.known_.push_back(std::make_shared<const Fact>(Fact{part, SymbolBits(part)}));
  }
  return facts;
}

Facts::Known Facts::RelatedTo(uint64_t symbols) const {
  for (uint64_t before = 0; before != symbols;) {
    before = symbols;
    for (const auto& fact : known_) symbols |= (fact->symbols & symbols) != 0 ? fact->symbols : 0;
  }
  Known related;
  std::copy_if(known_.begin(), known_.end(), std::back_inserter(related),
               [symbols](const auto& fact) { return (fact->symbols & symbols) != 0; });
  return related;
}

bool Facts::Refutes(const Cond& claim, const Known& related) const {
  const auto [answer, is_new] = memory_->refuted.try_emplace({claim, related}, false);
  if (!is_new) return answer->second;
  try {
    Search search;
    search.Assume(claim);
    for (const auto& fact : related) search.Assume(fact->cond);
    search.DescribeNonLinearAtoms();
    answer->second = search.Refute();
  } catch (const Overflow&) {
    return false;
  }
  return answer->second;
}

bool Facts::Proves(const Cond& cond) const {
  if (cond.IsFalse()) return false;
  if (cond.kind() != Cond::Kind::kAll) return Refutes(!cond, RelatedTo(SymbolBits(cond)));
  return std::all_of(cond.parts().begin(), cond.parts().end(),
                     [this](const Cond& part) { return Proves(part); });
}

bool Facts::IsContradictory() const {
  // Unrelated facts are tried apart, so that their case splits do not multiply.
  uint64_t covered = 0;
  for (const auto& fact : known_) {
    if (fact->cond.IsFalse()) return true;
    if ((fact->symbols & covered) != 0) continue;
    const Known group = RelatedTo(fact->symbols);
    if (Refutes(Cond(true), group)) return true;
    for (const auto& member : group) covered |= member->symbols;
  }
  return false;
}

Expr Facts::Simplified(const Atom& atom, const std::function<Expr()>& simplify) const {
  const Expr value(atom);
  Question question{Cond::NonNegative(value), RelatedTo(SymbolBits(value))};
  const auto known = memory_->simplified.find(question);
  if (known != memory_->simplified.end()) return known->second;
  return memory_->simplified.emplace(std::move(question), simplify()).first->second;
}

ConstantBounds Facts::Bounds(const Expr& expr) const {
  if (const auto value = expr.AsConstant()) return {value, value};
  try {
    Search search;
    search.Describe(expr);
    for (const auto& fact : RelatedTo(SymbolBits(expr))) search.Assume(fact->cond);
    search.DescribeNonLinearAtoms();
    return BoundsWhere(expr, search.rows());
  } catch (const Overflow&) {
    return {};
  }
}

}  // namespace padsched::core
