// Joins a GPU thread's scalar accesses into vectors, where they are adjacent and provably aligned.
#pragma once

#include "kernel/flat_views.h"
#include "kernel/gpu/registers.h"

namespace padsched {

struct FlatAccess {
  tir::Buffer view;
  core::Expr offset;
  core::Cond guard;
  tir::Load value;  // For a load, the load itself. For a store, the local element that it stores.
};

struct VectorWidth {
  int bytes = 0;
  int lanes = 1;
  // Small elements whose offset moves with this come in the aligned words that hold them, even if
  // they are not aligned. Such a word may reach 3 bytes past the last element.
  std::optional<core::SymbolId> shifts_words_along = std::nullopt;
};

constexpr int kWordBytes = 4;

class VectorMover {
 public:
  VectorMover(const VectorWidth& width, tir::DataType offset_type, const Registers& registers,
              FlatViews& views)
      : width_(width),
        offset_type_(offset_type),
        arrays_(&registers.arrays()),
        translator_(&registers.translator()),
        views_(&views) {}

  // `code`, after vector loads into local arrays that replace some of its `loads`. A vector holds
  // only elements that the code reads anyway, unless it is a word of bytes or comes from a tile.
  tir::Stmt WithVectorLoads(const tir::Stmt& code, const std::vector<FlatAccess>& loads) const;
  // `stores` come in the order of their local elements.
  tir::Stmt Stores(const std::vector<FlatAccess>& stores) const;

 private:
  // The most elements that a vector at this access may have.
  int AlignedLanes(const FlatAccess& access) const;
  tir::Expr Index(const FlatAccess& access, int lanes) const;
  // Loads that nothing uses, of the rest of the aligned vectors that hold `loads`.
  std::vector<FlatAccess> Surroundings(const std::vector<FlatAccess>& loads) const;

  // The loads of adjacent elements from `first` on, and where each element then is.
  struct Staged {
    tir::Stmt fill;
    std::vector<tir::Expr> elements;
  };
  Staged LoadVector(const FlatAccess& first, int lanes) const;
  Staged LoadWords(const FlatAccess& first, int length) const;

  VectorWidth width_;
  tir::DataType offset_type_;
  LocalArrays* arrays_;
  Translator* translator_;
  FlatViews* views_;
};

}  // namespace padsched
