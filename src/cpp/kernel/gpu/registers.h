// The integers that one GPU thread computes once and uses for all its elements.
//
// They end up in small local arrays, which nvcc keeps in registers. TVM's simplifier would inline
// a `let`, and so repeat each division for every element and widen it to the buffer's index type.
#pragma once

#include <map>

#include "kernel/gpu/host_values.h"

namespace padsched {

// The local arrays of a kernel, one for each purpose.
class LocalArrays {
 public:
  // An array of `size` elements.
  tir::Buffer Array(const std::string& name, tir::DataType dtype, int64_t size);
  // One that all threads of a block share.
  tir::Buffer SharedArray(const std::string& name, tir::DataType dtype, int64_t size);
  // A variable that stands for an element of an array.
  tir::Var Register(tir::DataType dtype);
  // Adds a statement that computes `value`, and returns what then stands for it.
  tir::Expr Name(const tir::Expr& value, std::vector<tir::Stmt>& statements);
  // A block that allocates the arrays, and runs `code` with the registers in them.
  tir::Stmt Enclose(const tir::Stmt& code, const tir::Var& thread) const;

 private:
  std::vector<tir::Buffer> arrays_;
  std::vector<tir::Var> registers_;
};

// One straight stretch of a thread's code.
class Registers {
 public:
  // `host` takes over the work on sizes. It may be null, and must be unless all sizes are positive
  // and all offsets fit 32 bits.
  Registers(LocalArrays& arrays, Translator& translator, HostValues* host)
      : arrays_(&arrays), translator_(&translator), host_(host) {}

  // Computes `value` here, unless that was done before, and returns a symbol for it.
  core::Expr Keep(const core::Expr& value, tir::DataType dtype);
  // The same for a quotient, of a value that is not negative by a product of sizes.
  core::Expr Quotient(const core::Expr& value, const core::Expr& divisor, tir::DataType dtype);
  // Records that `value` equals what `kept` already holds.
  void Recognize(const core::Expr& value, const core::Expr& kept) { kept_.emplace(value, kept); }

  // A stretch within this one, which may use all that was kept so far.
  [[nodiscard]] Registers Branch() const;
  // The computations, followed by `rest`.
  tir::Stmt Then(const tir::Stmt& rest) const;

  LocalArrays& arrays() const { return *arrays_; }
  Translator& translator() const { return *translator_; }

 private:
  core::Expr Store(const core::Expr& key, const tir::Expr& value);

  LocalArrays* arrays_;
  Translator* translator_;
  HostValues* host_;
  std::map<core::Expr, core::Expr, core::StructuralOrder> kept_;
  std::vector<tir::Stmt> statements_;
};

}  // namespace padsched
