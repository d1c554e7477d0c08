// Variables that can be assigned. TVM has them only as small buffers.
#pragma once

#include "tir/stmt.h"

namespace padsched::tir {

// Allocates `buffer` for the rest of its sequence.
Stmt Allocate(const Buffer& buffer);

// One value, which lasts for the rest of the sequence that holds its declaration.
class Scratch {
 public:
  // For any target. On a CPU, TVM takes it from the heap.
  static Scratch Local(const std::string& name, DataType dtype);
  // For a CPU, where LLVM keeps it in registers. TVM's storage planning does not see it.
  static Scratch OnStack(const std::string& name, DataType dtype);

  const Stmt& declaration() const { return declaration_; }
  Load Read() const { return Load::Make(buffer_, {index_}); }
  Stmt Write(const Expr& value) const { return Store::Make(buffer_, {index_}, value); }

 private:
  Scratch(Buffer buffer, Stmt declaration, int lanes = 1);

  Buffer buffer_;
  Stmt declaration_;
  Expr index_;
};

// Names integers by way of the stack, which TVM does not see through and LLVM does. Each has a slot
// of its own, as TVM's code generator takes two loads of one place for equal.
class HiddenIntegers {
 public:
  explicit HiddenIntegers(const std::string& name);

  Stmt Define(const Var& var, const Expr& value);
  // `code`, which holds the definitions, with their slots.
  Stmt Declare(const Stmt& code) const;

 private:
  Buffer slots_;
  int count_ = 0;
};

}  // namespace padsched::tir
