#include "kernel/cpu/formula.h"

#include <cstring>
#include <sstream>

namespace padsched::formula {
namespace {

std::string TypeName(tir::DataType dtype) {
  std::string element = "i" + std::to_string(dtype.bits());
  if (dtype.IsFloat()) element = dtype.bits() == 32 ? "float" : "double";
  if (dtype.WithLanes(1).IsBool()) element = "i1";
  return dtype.lanes() == 1 ? element : "<" + std::to_string(dtype.lanes()) + " x " + element + ">";
}

// LLVM spells any float by the bits of the equal double.
std::string Literal(tir::DataType element, double number) {
  if (element.IsInteger()) return std::to_string(static_cast<int64_t>(number));
  const double rounded = element.bits() == 32 ? static_cast<float>(number) : number;
  uint64_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  std::ostringstream text;
  text << "0x" << std::hex << bits;
  return text.str();
}

}  // namespace

std::string Value::Type() const { return TypeName(dtype_); }

// All on one line, as TVMScript cannot parse a string of several back.
Value Value::Define(tir::DataType dtype, const std::string& instruction) const {
  const std::string name = "%v" + std::to_string(body_->size());
  *body_ += name + " = " + instruction + " ";
  return {*body_, dtype, name};
}

Value Value::Like(double number) const {
  const tir::DataType element = dtype_.WithLanes(1);
  Value scalar(*body_, element, Literal(element, number));
  if (element == dtype_) return scalar;
  const Value first =
      Define(dtype_, "insertelement " + Type() + " poison, " + scalar.Typed() + ", i32 0");
  const std::string picks = TypeName(tir::DataType::Int(32).WithLanes(dtype_.lanes()));
  return Define(dtype_, "shufflevector " + first.Typed() + ", " + Type() + " poison, " + picks +
                            " zeroinitializer");
}

Value Value::As(tir::DataType element) const {
  const tir::DataType to = element.WithLanes(dtype_.lanes());
  std::string cast = to.IsFloat() ? "sitofp" : "sext";
  if (dtype_.IsFloat()) cast = to.bits() > dtype_.bits() ? "fpext" : "fptrunc";
  if (dtype_.IsFloat() && to.IsInteger()) cast = "fptosi";
  return Define(to, cast + " " + Typed() + " to " + TypeName(to));
}

Value Value::BitsAs(tir::DataType element) const {
  const tir::DataType to = element.WithLanes(dtype_.lanes());
  return Define(to, "bitcast " + Typed() + " to " + TypeName(to));
}

Value Value::With(const std::string& of_floats, const std::string& of_integers,
                  const Value& b) const {
  return Define(dtype_,
                (dtype_.IsFloat() ? of_floats : of_integers) + " " + Typed() + ", " + b.name_);
}

Value Value::Test(const std::string& of_floats, const std::string& of_integers,
                  const Value& b) const {
  const Value test = With("fcmp " + of_floats, "icmp " + of_integers, b);
  return {*body_, tir::DataType::Bool().WithLanes(dtype_.lanes()), test.name_};
}

void Value::ReturnIfAll(const Value& result) const {
  const tir::DataType word = tir::DataType::Int(dtype_.lanes());
  const Value all = Define(word, "bitcast " + Typed() + " to " + TypeName(word)).Equals(-1);
  *body_ +=
      "br " + all.Typed() + ", label %all, label %some all: ret " + result.Typed() + " some: ";
}

Value Value::Through(const std::string& intrinsic, std::string& declarations) const {
  const std::string callee = Type() + " @llvm." + intrinsic + ".v" +
                             std::to_string(dtype_.lanes()) + "f" + std::to_string(dtype_.bits());
  declarations += "declare " + callee + "(" + Type() + ") ";
  return Define(dtype_, "call " + callee + "(" + Typed() + ")");
}

Value Polynomial(const Value& x, const std::vector<double>& coefficients) {
  Value sum = x.Like(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

}  // namespace padsched::formula
