// Joins a GPU thread's scalar accesses into vectors, where they are adjacent and provably aligned.
#pragma once

#include "kernel/gpu/registers.h"

namespace padsched {

struct FlatAccess {
  tir::Buffer view;
  core::Expr offset;
  core::Cond guard;
  tir::Load value;  // For a load, the load itself. For a store, the local element that it stores.
};

class VectorMover {
 public:
  VectorMover(int vector_bytes, tir::DataType offset_type, const Registers& registers)
      : vector_bytes_(vector_bytes),
        offset_type_(offset_type),
        arrays_(&registers.arrays()),
        translator_(&registers.translator()) {}

  // `code`, after vector loads into local arrays that replace some of its `loads`. A vector holds
  // only elements that the code reads anyway.
  tir::Stmt WithVectorLoads(const tir::Stmt& code, const std::vector<FlatAccess>& loads) const;
  // `stores` come in the order of their local elements.
  tir::Stmt Stores(const std::vector<FlatAccess>& stores) const;

 private:
  // The most elements that a vector at this access may have.
  int AlignedLanes(const FlatAccess& access) const;
  tir::Expr Index(const FlatAccess& access, int lanes) const;

  int vector_bytes_;
  tir::DataType offset_type_;
  LocalArrays* arrays_;
  Translator* translator_;
};

}  // namespace padsched
