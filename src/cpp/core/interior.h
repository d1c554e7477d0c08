// Finds the piece of a nest's piecewise logic that its bulk runs in.
//
// The interior is the set of iterations in which every min, max, select and wrap-around takes one
// and the same branch. Everything else is edge. To find the bulk, a scalar parameter is sampled as
// 3, unless it limits an index as a size does.
//
// A phase is a remainder such as `w % 2`, which comes round again and again. It is no boundary, and
// the interior holds all of its values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/expr.h"
#include "core/nest.h"

namespace padsched::core {

class Interior {
 public:
  explicit Interior(const Nest& nest);

  // The interior is where each of these is at least zero. Each mentions an iterator.
  const std::vector<Expr>& constraints() const { return constraints_; }
  // Whether the access is guarded by, or indexed through, boundary logic.
  bool HasBoundaryLogic(const Access& access) const;
  bool HasBoundaryLogic(const Expr& expr) const;
  bool HasPhases() const { return !phases_.empty(); }
  // The value at a typical iteration of the interior, for typical sizes.
  int64_t Sample(const Expr& expr) const;
  // A test of a phase counts as passed, and so does its opposite.
  bool Holds(const Cond& cond) const;

 private:
  struct Piece;
  class BranchPicker;

  void FindCoordinates(const Nest& nest);
  void CollectCommonAtoms(const Expr& expr, std::set<Atom>& found) const;
  void FindPhases(const Nest& nest);
  Expr AtWorstPhase(const Expr& expr, bool lowest = true) const;
  bool TestsPhase(const Expr& comparison) const;
  bool ChoosesByPhase(const Atom& atom) const;
  double Settle(const Nest& nest);
  void TryAsLimit(SymbolId parameter, const Nest& nest, double& copied);
  std::optional<Piece> MoveToBestPiece(const Iterator& iterator, const Nest& nest);
  Piece PieceAlong(const Iterator& iterator, const Nest& nest) const;
  std::vector<Expr> ConstraintsAtProbe(const Nest& nest) const;
  bool DependsOnIterator(const Atom& atom) const;
  bool DependsOnIterator(const Expr& expr) const;
  int64_t Sample(const Atom& atom) const;

  std::set<SymbolId> iterators_;
  // Remainders that pick a coordinate out of a fused or blocked index, and wrap nothing around.
  std::set<Atom> coordinates_;
  std::set<Atom> phases_;
  std::map<SymbolId, int64_t> probe_;
  std::vector<Expr> constraints_;
};

}  // namespace padsched::core
