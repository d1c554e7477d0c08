// Writes a function of LLVM IR from arithmetic in C++'s own notation.
//
// Written out in TIR, a long formula takes TVM exponential time, as it expands each named value.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tir/expr.h"

namespace padsched::formula {

// A scalar or a vector in a function's `body`, to which each operation adds an instruction.
class Value {
 public:
  Value(std::string& body, tir::DataType dtype, std::string name)
      : body_(&body), dtype_(dtype), name_(std::move(name)) {}

  // As an operand, such as `<8 x float> %x`.
  std::string Typed() const { return Type() + " " + name_; }
  std::string Type() const;

  Value As(tir::DataType element) const;
  Value BitsAs(tir::DataType element) const;
  // A number beside a value takes its type.
  Value Like(double number) const;
  Value Like(const Value& other) const { return other; }

  // clang-format off
  template <typename T> Value operator+(const T& b) const { return With("fadd contract", "add", Like(b)); }
  template <typename T> Value operator-(const T& b) const { return With("fsub contract", "sub", Like(b)); }
  template <typename T> Value operator*(const T& b) const { return With("fmul contract", "mul", Like(b)); }
  template <typename T> Value operator/(const T& b) const { return With("fdiv", "sdiv", Like(b)); }
  template <typename T> Value operator&(const T& b) const { return With("", "and", Like(b)); }
  template <typename T> Value operator^(const T& b) const { return With("", "xor", Like(b)); }
  template <typename T> Value operator<(const T& b) const { return Test("olt", "slt", Like(b)); }
  template <typename T> Value operator>(const T& b) const { return Test("ogt", "sgt", Like(b)); }
  // clang-format on
  Value operator<<(int bits) const { return With("", "shl", Like(bits)); }
  Value operator>>(int bits) const { return With("", "ashr", Like(bits)); }
  Value Equals(double number) const { return Test("oeq", "eq", Like(number)); }
  Value IsNan() const { return Test("uno", "", *this); }

  // Of a test: `if_true` in the lanes that pass it.
  template <typename T>
  Value Pick(const Value& if_true, const T& if_false) const {
    const Value other = if_true.Like(if_false);
    return Define(if_true.dtype_,
                  "select " + Typed() + ", " + if_true.Typed() + ", " + other.Typed());
  }
  // Of a test on vectors: returns `result` from the function if every lane passes.
  void ReturnIfAll(const Value& result) const;
  // LLVM's intrinsic of this name, which it must be told of in `declarations`.
  Value Through(const std::string& intrinsic, std::string& declarations) const;

 private:
  Value Define(tir::DataType dtype, const std::string& instruction) const;
  Value With(const std::string& of_floats, const std::string& of_integers, const Value& b) const;
  Value Test(const std::string& of_floats, const std::string& of_integers, const Value& b) const;

  std::string* body_;
  tir::DataType dtype_;
  std::string name_;
};

// By Horner's rule. The constant term comes first.
Value Polynomial(const Value& x, const std::vector<double>& coefficients);

}  // namespace padsched::formula
