#include "core/expr.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/checked.h"

namespace padsched::core {
namespace {

// Multiplying out long sums would grow forms without bound.
constexpr size_t kMaxProductTerms = 256;

uint64_t Mix(uint64_t seed, uint64_t value) {
  seed = (seed ^ value) * 0x9E3779B97F4A7C15ULL;
  return seed ^ (seed >> 29U);
}

uint64_t Hash(const Expr& expr) {
  uint64_t hash = Mix(1, expr.constant());
  for (const Term& term : expr.terms()) hash = Mix(Mix(hash, term.atom->hash), term.coefficient);
  return hash;
}

template <typename T>
int Order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

Expr MakeAtom(Op op, const Expr& a, const Expr& b, const Cond& cond = Cond()) {
  return Expr(Atom(AtomNode{op, 0, a, b, cond, 0, {}}));
}

void CollectFactors(const Atom& atom, std::vector<Atom>& factors) {
  if (atom->op != Op::kProduct) {
    factors.push_back(atom);
    return;
  }
  CollectFactors(atom->a.terms()[0].atom, factors);
  CollectFactors(atom->b.terms()[0].atom, factors);
}

Expr MultiplyAtoms(const Atom& a, const Atom& b) {
  std::vector<Atom> factors;
  CollectFactors(a, factors);
  CollectFactors(b, factors);
  std::sort(factors.begin(), factors.end());
  Expr product(factors[0]);
  for (size_t i = 1; i < factors.size(); ++i) {
    product = MakeAtom(Op::kProduct, product, Expr(factors[i]));
  }
  return product;
}

// Writes `expr` as `divisor * first + second`, with every term that divides evenly in `first`.
std::pair<Expr, Expr> SplitMultiples(const Expr& expr, int64_t divisor) {
  Expr multiples;
  for (const Term& term : expr.terms()) {
    if (term.coefficient % divisor == 0) {
      multiples = multiples + Expr(term.atom) * (term.coefficient / divisor);
    }
  }
  return {multiples, expr - multiples * divisor};
}

Expr MinOrMax(Op op, const Expr& a, const Expr& b) {
  if (const auto difference = (a - b).AsConstant()) {
    return (*difference < 0) == (op == Op::kMin) ? a : b;
  }
  return Compare(a, b) > 0 ? MakeAtom(op, a, b) : MakeAtom(op, b, a);
}

// Whether `gap >= 0` holds where `comparison >= 0` does, and `gap <= 0` elsewhere.
bool ChangesSignWith(const Expr& gap, const Expr& comparison) {
  if (gap.terms().empty()) return false;
  const int64_t scale = gap.terms()[0].coefficient / comparison.terms()[0].coefficient;
  const auto offset = (gap - comparison * scale).AsConstant();
  return scale > 0 && offset && *offset >= 0 && *offset <= scale;
}

void CollectAtoms(const Expr& expr, std::set<Atom>& seen, std::vector<Atom>& atoms) {
  for (const Term& term : expr.terms()) {
    if (!seen.insert(term.atom).second) continue;
    for (const Expr& comparison : term.atom->cond.Comparisons()) {
      CollectAtoms(comparison, seen, atoms);
    }
    CollectAtoms(term.atom->a, seen, atoms);
    CollectAtoms(term.atom->b, seen, atoms);
    atoms.push_back(term.atom);
  }
}

}  // namespace

Atom::Atom(AtomNode node) {
  node.hash =
      Mix(Mix(Mix(static_cast<uint64_t>(node.op), node.symbol), Hash(node.a)), Hash(node.b));
  std::set<SymbolId> symbols = node.a.Symbols();
  symbols.merge(node.b.Symbols());
  for (const Expr& comparison : node.cond.Comparisons()) {
    node.hash = Mix(node.hash, Hash(comparison));
    symbols.merge(comparison.Symbols());
  }
  if (node.op == Op::kSymbol) symbols.insert(node.symbol);
  node.symbols.assign(symbols.begin(), symbols.end());
  node_ = std::make_shared<const AtomNode>(std::move(node));
}

bool AtomNode::DependsOn(SymbolId id) const {
  return std::binary_search(symbols.begin(), symbols.end(), id);
}

Expr::Expr(int64_t constant) : constant_(CheckedAdd(constant, 0)) {}

Expr Expr::Symbol(SymbolId id) {
  return Expr(Atom(AtomNode{Op::kSymbol, id, 0, 0, Cond(), 0, {}}));
}

std::optional<int64_t> Expr::AsConstant() const {
  if (!terms_.empty()) return std::nullopt;
  return constant_;
}

std::optional<Atom> Expr::AsAtom() const {
  if (constant_ != 0 || terms_.size() != 1 || terms_[0].coefficient != 1) return std::nullopt;
  return terms_[0].atom;
}

std::optional<SymbolId> Expr::AsSymbol() const {
  const auto atom = AsAtom();
  if (!atom || (*atom)->op != Op::kSymbol) return std::nullopt;
  return (*atom)->symbol;
}

bool Expr::IsLinearInSymbols() const {
  return std::all_of(terms_.begin(), terms_.end(),
                     [](const Term& term) { return term.atom->op == Op::kSymbol; });
}

int64_t Expr::Coefficient(SymbolId id) const {
  for (const Term& term : terms_) {
    if (term.atom->op == Op::kSymbol && term.atom->symbol == id) return term.coefficient;
  }
  return 0;
}

std::optional<int64_t> Expr::Slope(SymbolId id) const {
  for (const Term& term : terms_) {
    if (term.atom->op != Op::kSymbol && term.atom->DependsOn(id)) return std::nullopt;
  }
  return Coefficient(id);
}

bool Expr::DependsOn(SymbolId id) const {
  return std::any_of(terms_.begin(), terms_.end(),
                     [id](const Term& term) { return term.atom->DependsOn(id); });
}

std::set<SymbolId> Expr::Symbols() const {
  std::set<SymbolId> symbols;
  for (const Term& term : terms_)
    symbols.insert(term.atom->symbols.begin(), term.atom->symbols.end());
  return symbols;
}

Expr operator+(const Expr& a, const Expr& b) {
  Expr sum(CheckedAdd(a.constant_, b.constant_));
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto left = a.terms_.begin();
  auto right = b.terms_.begin();
  while (left != a.terms_.end() && right != b.terms_.end()) {
    const int order = Compare(left->atom, right->atom);
    if (order != 0) {
      sum.terms_.push_back(order < 0 ? *left++ : *right++);
      continue;
    }
    const int64_t coefficient = CheckedAdd(left->coefficient, right->coefficient);
    if (coefficient != 0) sum.terms_.push_back({left->atom, coefficient});
    ++left;
    ++right;
  }
  sum.terms_.insert(sum.terms_.end(), left, a.terms_.end());
  sum.terms_.insert(sum.terms_.end(), right, b.terms_.end());
  return sum;
}

Expr operator*(const Expr& a, const Expr& b) {
  if (b.terms_.empty()) {
    if (b.constant_ == 0) return 0;
    Expr scaled = a;
    scaled.constant_ = CheckedMul(a.constant_, b.constant_);
    for (Term& term : scaled.terms_) term.coefficient = CheckedMul(term.coefficient, b.constant_);
    return scaled;
  }
  if (a.terms_.size() * b.terms_.size() > kMaxProductTerms) throw Overflow();
  Expr product = b * a.constant_;
  for (const Term& left : a.terms_) {
    product = product + Expr(left.atom) * CheckedMul(left.coefficient, b.constant_);
    for (const Term& right : b.terms_) {
      product = product + MultiplyAtoms(left.atom, right.atom) *
                              CheckedMul(left.coefficient, right.coefficient);
    }
  }
  return product;
}

Expr FloorDiv(const Expr& a, const Expr& b) {
  const int64_t divisor = b.AsConstant().value_or(0);
  if (divisor == 0) return MakeAtom(Op::kFloorDiv, a, b);
  if (divisor < 0) return FloorDiv(-a, -b);
  const auto [multiples, rest] = SplitMultiples(a, divisor);
  if (const auto value = rest.AsConstant()) return multiples + FloorQuotient(*value, divisor);
  return multiples + MakeAtom(Op::kFloorDiv, rest, b);
}

Expr FloorMod(const Expr& a, const Expr& b) {
  const int64_t divisor = b.AsConstant().value_or(0);
  if (divisor == 0) return MakeAtom(Op::kFloorMod, a, b);
  if (divisor < 0) return -FloorMod(-a, -b);
  const Expr rest = SplitMultiples(a, divisor).second;
  if (const auto value = rest.AsConstant()) return FloorRemainder(*value, divisor);
  return MakeAtom(Op::kFloorMod, rest, b);
}

Expr TruncDiv(const Expr& a, const Expr& b) {
  const int64_t divisor = b.AsConstant().value_or(0);
  if (divisor != 0 && a.AsConstant()) return a.constant() / divisor;
  return MakeAtom(Op::kTruncDiv, a, b);
}

Expr TruncMod(const Expr& a, const Expr& b) {
  const int64_t divisor = b.AsConstant().value_or(0);
  if (divisor != 0 && a.AsConstant()) return a.constant() % divisor;
  return MakeAtom(Op::kTruncMod, a, b);
}

Expr Product(const std::vector<Expr>& factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

Expr Min(const Expr& a, const Expr& b) { return MinOrMax(Op::kMin, a, b); }

Expr Max(const Expr& a, const Expr& b) { return MinOrMax(Op::kMax, a, b); }

Expr Select(const Cond& cond, const Expr& a, const Expr& b) {
  if (cond.IsTrue() || a == b) return a;
  if (cond.IsFalse()) return b;
  // `abs`, and clamps spelt as selects, become the min or max that they are.
  if (cond.kind() == Cond::Kind::kNonNegative) {
    if (ChangesSignWith(a - b, cond.expr())) return Max(a, b);
    if (ChangesSignWith(b - a, cond.expr())) return Min(a, b);
  }
  return MakeAtom(Op::kSelect, a, b, cond);
}

Expr Apply(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::kProduct:
      return a * b;
    case Op::kFloorDiv:
      return FloorDiv(a, b);
    case Op::kFloorMod:
      return FloorMod(a, b);
    case Op::kTruncDiv:
      return TruncDiv(a, b);
    case Op::kTruncMod:
      return TruncMod(a, b);
    case Op::kMin:
      return Min(a, b);
    case Op::kMax:
      return Max(a, b);
    default:
      throw std::logic_error("not an operation of two operands");
  }
}

Cond Cond::NonNegative(const Expr& expr) {
  if (const auto value = expr.AsConstant()) return Cond(*value >= 0);
  int64_t common = 0;
  for (const Term& term : expr.terms()) common = std::gcd(common, term.coefficient);
  Cond cond;
  cond.kind_ = Kind::kNonNegative;
  cond.expr_ = common == 1 ? expr : FloorDiv(expr, common);
  return cond;
}

Cond Cond::Join(Kind kind, const std::vector<Cond>& parts) {
  Cond joined(kind == Kind::kAll);
  const auto add = [&joined](const Cond& part) {
    if (std::find(joined.parts_.begin(), joined.parts_.end(), part) == joined.parts_.end()) {
      joined.parts_.push_back(part);
    }
  };
  for (const Cond& part : parts) {
    if (part.kind_ == kind) {
      std::for_each(part.parts_.begin(), part.parts_.end(), add);
    } else if (part.IsTrue() || part.IsFalse()) {
      return part;
    } else {
      add(part);
    }
  }
  return joined.parts_.size() == 1 ? joined.parts_[0] : joined;
}

std::vector<Cond> Cond::Conjuncts() const {
  return kind_ == Kind::kAll ? parts_ : std::vector<Cond>{*this};
}

std::vector<Expr> Cond::Comparisons() const {
  if (kind_ == Kind::kNonNegative) return {expr_};
  std::vector<Expr> comparisons;
  for (const Cond& part : parts_) {
    for (Expr& comparison : part.Comparisons()) comparisons.push_back(std::move(comparison));
  }
  return comparisons;
}

bool Cond::DependsOn(SymbolId id) const {
  return expr_.DependsOn(id) || std::any_of(parts_.begin(), parts_.end(),
                                            [id](const Cond& part) { return part.DependsOn(id); });
}

Cond Cond::Map(const std::function<Cond(const Expr&)>& transform) const {
  if (kind_ == Kind::kNonNegative) return transform(expr_);
  std::vector<Cond> parts;
  parts.reserve(parts_.size());
  for (const Cond& part : parts_) parts.push_back(part.Map(transform));
  return Join(kind_, parts);
}

Cond operator!(const Cond& cond) {
  if (cond.kind() == Cond::Kind::kNonNegative) return Less(cond.expr(), 0);
  std::vector<Cond> parts;
  parts.reserve(cond.parts().size());
  for (const Cond& part : cond.parts()) parts.push_back(!part);
  return Cond::Join(cond.kind() == Cond::Kind::kAll ? Cond::Kind::kAny : Cond::Kind::kAll, parts);
}

int Compare(const Atom& a, const Atom& b) {
  if (a.operator->() == b.operator->()) return 0;
  if (a->op != b->op) return Order(a->op, b->op);
  if (a->op == Op::kSymbol) return Order(a->symbol, b->symbol);
  if (a->hash != b->hash) return Order(a->hash, b->hash);
  if (const int order = Compare(a->a, b->a)) return order;
  if (const int order = Compare(a->b, b->b)) return order;
  return Compare(a->cond, b->cond);
}

int Compare(const Expr& a, const Expr& b) {
  if (a.terms().size() != b.terms().size()) return Order(a.terms().size(), b.terms().size());
  for (size_t i = 0; i < a.terms().size(); ++i) {
    if (const int order = Compare(a.terms()[i].atom, b.terms()[i].atom)) return order;
    if (const int order = Order(a.terms()[i].coefficient, b.terms()[i].coefficient)) return order;
  }
  return Order(a.constant(), b.constant());
}

int Compare(const Cond& a, const Cond& b) {
  if (a.kind() != b.kind()) return Order(a.kind(), b.kind());
  if (a.parts().size() != b.parts().size()) return Order(a.parts().size(), b.parts().size());
  for (size_t i = 0; i < a.parts().size(); ++i) {
    if (const int order = Compare(a.parts()[i], b.parts()[i])) return order;
  }
  return Compare(a.expr(), b.expr());
}

Expr MapAtoms(const Expr& expr, const std::function<Expr(const Atom&)>& transform) {
  Expr result = expr.constant();
  for (const Term& term : expr.terms()) result = result + transform(term.atom) * term.coefficient;
  return result;
}

Expr MapOperands(const Atom& atom, const std::function<Expr(const Expr&)>& transform) {
  if (atom->op == Op::kSymbol) return Expr(atom);
  if (atom->op != Op::kSelect) return Apply(atom->op, transform(atom->a), transform(atom->b));
  const Cond cond = atom->cond.Map([&](const Expr& e) { return Cond::NonNegative(transform(e)); });
  if (cond.IsTrue()) return transform(atom->a);
  if (cond.IsFalse()) return transform(atom->b);
  return Select(cond, transform(atom->a), transform(atom->b));
}

std::vector<Atom> AtomsOf(const Expr& expr) {
  std::set<Atom> seen;
  std::vector<Atom> atoms;
  CollectAtoms(expr, seen, atoms);
  return atoms;
}

Expr WithoutWholePeriods(const Expr& expr) {
  return MapAtoms(expr, [](const Atom& atom) {
    if (atom->op == Op::kSymbol) return Expr(atom);
    const int64_t period = atom->b.AsConstant().value_or(0);
    if (period <= 0 || (atom->op != Op::kFloorDiv && atom->op != Op::kFloorMod))
      return MapOperands(atom, WithoutWholePeriods);
    const Expr operand = WithoutWholePeriods(atom->a);
    const int64_t periods = FloorQuotient(operand.constant(), period);
    const Expr reduced = Apply(atom->op, operand - Expr(periods) * period, period);
    return atom->IsRemainder() ? reduced : reduced + periods;
  });
}

Expr RecoverRemainders(const Expr& expr) {
  const auto subtracts = [](const Term& term) {
    return term.coefficient < 0 && term.atom->op != Op::kSymbol;
  };
  if (std::none_of(expr.terms().begin(), expr.terms().end(), subtracts)) return expr;
  for (const Atom& atom : AtomsOf(expr)) {
    if (atom->op != Op::kFloorDiv) continue;
    const Expr rest = expr - (atom->a - Expr(atom) * atom->b);
    if (rest.terms().size() + 1 < expr.terms().size()) return rest + FloorMod(atom->a, atom->b);
  }
  return expr;
}

Expr Substitute(const Expr& expr, const Substitution& values) {
  return MapAtoms(expr, [&values](const Atom& atom) {
    if (std::none_of(atom->symbols.begin(), atom->symbols.end(),
                     [&values](SymbolId id) { return values.count(id) != 0; })) {
      return Expr(atom);
    }
    if (atom->op == Op::kSymbol) return values.at(atom->symbol);
    return MapOperands(atom, [&values](const Expr& e) { return Substitute(e, values); });
  });
}

Cond Substitute(const Cond& cond, const Substitution& values) {
  return cond.Map([&values](const Expr& e) { return Cond::NonNegative(Substitute(e, values)); });
}

}  // namespace padsched::core
