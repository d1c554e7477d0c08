// Piecewise-linear integer expressions.
//
// An Expr is a linear form: a constant plus multiples of atoms. An atom is a symbol, or an
// operation that is not linear, whose operands are again Exprs. Constructors keep forms canonical,
// so `(x + 1) - x == 1`. They know nothing of ranges: see simplify.h for that.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

namespace padsched::core {

using SymbolId = int;

enum class Op : uint8_t {
  kSymbol,
  kProduct,
  kFloorDiv,
  kFloorMod,
  kTruncDiv,
  kTruncMod,
  kMin,
  kMax,
  kSelect,
};

struct AtomNode;

class Atom {
 public:
  explicit Atom(AtomNode node);
  const AtomNode* operator->() const { return node_.get(); }

 private:
  std::shared_ptr<const AtomNode> node_;
};

struct Term {
  Atom atom;
  int64_t coefficient;
};

class Expr {
 public:
  Expr(int64_t constant = 0);  // Implicit, so that `x + 1` reads as written.
  explicit Expr(const Atom& atom) : terms_{{atom, 1}} {}
  static Expr Symbol(SymbolId id);

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  std::optional<int64_t> AsConstant() const;
  std::optional<Atom> AsAtom() const;
  std::optional<SymbolId> AsSymbol() const;
  bool IsLinearInSymbols() const;
  // The coefficient of the symbol itself, whatever other atoms mention it.
  int64_t Coefficient(SymbolId id) const;
  // The slope, if the symbol appears inside no other atom.
  std::optional<int64_t> Slope(SymbolId id) const;
  bool DependsOn(SymbolId id) const;
  std::set<SymbolId> Symbols() const;

  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr operator*(const Expr& a, const Expr& b);

 private:
  int64_t constant_ = 0;
  std::vector<Term> terms_;  // Sorted by atom, with no zero coefficient.
};

// A condition, with negations pushed down to its comparisons.
class Cond {
 public:
  enum class Kind : uint8_t { kNonNegative, kAll, kAny };

  explicit Cond(bool value = true) : kind_(value ? Kind::kAll : Kind::kAny) {}
  static Cond NonNegative(const Expr& expr);
  static Cond Join(Kind kind, const std::vector<Cond>& parts);

  Kind kind() const { return kind_; }
  const Expr& expr() const { return expr_; }
  const std::vector<Cond>& parts() const { return parts_; }
  bool IsTrue() const { return kind_ == Kind::kAll && parts_.empty(); }
  bool IsFalse() const { return kind_ == Kind::kAny && parts_.empty(); }
  // The conditions that must all hold for this one to hold.
  std::vector<Cond> Conjuncts() const;
  // Each `e` of a comparison `e >= 0`, at any depth of `and` and `or`.
  std::vector<Expr> Comparisons() const;
  bool DependsOn(SymbolId id) const;
  // The same formula with `transform` applied to each comparison.
  Cond Map(const std::function<Cond(const Expr&)>& transform) const;

 private:
  Kind kind_;
  Expr expr_;
  std::vector<Cond> parts_;
};

struct AtomNode {
  Op op = Op::kSymbol;
  SymbolId symbol = 0;
  Expr a;
  Expr b;
  Cond cond;  // kSelect is `cond ? a : b`, and evaluates only the branch that it takes.
  // Filled in by Atom's constructor.
  uint64_t hash = 0;
  std::vector<SymbolId> symbols;

  bool DependsOn(SymbolId id) const;
  bool IsDivision() const { return op >= Op::kFloorDiv && op <= Op::kTruncMod; }
  bool IsRemainder() const { return op == Op::kFloorMod || op == Op::kTruncMod; }
  bool IsChoice() const { return op >= Op::kMin; }
};

// A total order on structure: negative, zero or positive. It is the same in every process.
int Compare(const Atom& a, const Atom& b);
int Compare(const Expr& a, const Expr& b);
int Compare(const Cond& a, const Cond& b);

inline bool operator==(const Atom& a, const Atom& b) { return Compare(a, b) == 0; }
inline bool operator<(const Atom& a, const Atom& b) { return Compare(a, b) < 0; }
inline bool operator==(const Expr& a, const Expr& b) { return Compare(a, b) == 0; }
inline bool operator!=(const Expr& a, const Expr& b) { return Compare(a, b) != 0; }
inline bool operator==(const Cond& a, const Cond& b) { return Compare(a, b) == 0; }

struct StructuralOrder {
  template <typename T>
  bool operator()(const T& a, const T& b) const {
    return Compare(a, b) < 0;
  }
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
inline Expr operator-(const Expr& a) { return a * -1; }
inline Expr operator-(const Expr& a, const Expr& b) { return a + -b; }
Expr FloorDiv(const Expr& a, const Expr& b);
Expr FloorMod(const Expr& a, const Expr& b);
inline Expr CeilDiv(const Expr& a, int64_t b) { return FloorDiv(a + (b - 1), b); }
Expr TruncDiv(const Expr& a, const Expr& b);
Expr TruncMod(const Expr& a, const Expr& b);
Expr Product(const std::vector<Expr>& factors);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr Select(const Cond& cond, const Expr& a, const Expr& b);
// Any operation of two operands, by its code.
Expr Apply(Op op, const Expr& a, const Expr& b);

inline Cond GreaterEqual(const Expr& a, const Expr& b) { return Cond::NonNegative(a - b); }
inline Cond Less(const Expr& a, const Expr& b) { return Cond::NonNegative(b - a - 1); }
inline Cond operator&&(const Cond& a, const Cond& b) {
  return Cond::Join(Cond::Kind::kAll, {a, b});
}
inline Cond operator||(const Cond& a, const Cond& b) {
  return Cond::Join(Cond::Kind::kAny, {a, b});
}
inline Cond Equal(const Expr& a, const Expr& b) { return GreaterEqual(a, b) && GreaterEqual(b, a); }
Cond operator!(const Cond& cond);

// The half-open range [begin, end).
struct Interval {
  Expr begin;
  Expr end;

  Expr Extent() const { return end - begin; }
  Cond Contains(const Expr& value) const { return GreaterEqual(value, begin) && Less(value, end); }
};

// The same linear form with `transform` applied to each of its own atoms.
Expr MapAtoms(const Expr& expr, const std::function<Expr(const Atom&)>& transform);
// The same operation with `transform` applied to each operand.
Expr MapOperands(const Atom& atom, const std::function<Expr(const Expr&)>& transform);
// Each distinct atom at any depth, operands before the atoms that use them.
std::vector<Atom> AtomsOf(const Expr& expr);

// Finds remainders that are written by hand, as in `i - i // n * n`.
Expr RecoverRemainders(const Expr& expr);

// Spells `(i + 5) // 2` as `(i + 1) // 2 + 2`, so that positions a period apart share their atoms.
Expr WithoutWholePeriods(const Expr& expr);

using Substitution = std::map<SymbolId, Expr>;
Expr Substitute(const Expr& expr, const Substitution& values);
Cond Substitute(const Cond& cond, const Substitution& values);

}  // namespace padsched::core
