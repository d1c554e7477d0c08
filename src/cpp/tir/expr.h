// Views of TVM's expressions and buffers, and their constructors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tir/node.h"

namespace padsched::tir {

struct DataType {
  DLDataType raw{kDLOpaqueHandle, 0, 0};

  static constexpr DataType Int(int bits) { return {{kDLInt, static_cast<uint8_t>(bits), 1}}; }
  static DataType UInt(int bits) { return {{kDLUInt, static_cast<uint8_t>(bits), 1}}; }
  static constexpr DataType Float(int bits) { return {{kDLFloat, static_cast<uint8_t>(bits), 1}}; }
  static DataType Bool() { return {{kDLBool, 8, 1}}; }

  int bits() const { return raw.bits; }
  int lanes() const { return raw.lanes; }
  bool IsBool() const { return raw.code == kDLBool && lanes() == 1; }
  // The types whose arithmetic TVM treats as that of the integers.
  bool IsIndex() const { return raw.code == kDLInt && bits() >= 32 && lanes() == 1; }
  bool IsInteger() const { return raw.code == kDLInt || raw.code == kDLUInt; }
  bool IsUnsigned() const { return raw.code == kDLUInt; }
  bool IsFloat() const { return raw.code == kDLFloat || raw.code == kDLBfloat; }
  // Those of 8 bits and fewer too, of which TVM has no vectors.
  bool IsAnyFloat() const { return IsFloat() || raw.code > kDLBool; }
  // TVM computes in other floats, such as bfloat16, as float32, and rounds only when it stores.
  bool RoundsEachOperation() const { return raw.code == kDLFloat || IsInteger() || IsBool(); }
  DataType WithLanes(int lanes) const {
    return {{raw.code, raw.bits, static_cast<uint16_t>(lanes)}};
  }
  std::string Name() const;
  bool operator==(const DataType& other) const {
    return raw.code == other.raw.code && bits() == other.bits() && lanes() == other.lanes();
  }
};

inline constexpr DataType kInt64 = DataType::Int(64);

class Expr : public Node {
 public:
  using Node::Node;
  static bool Matches(const Node& node) { return IsExpr(node); }

  // An opaque handle type for what is no scalar or vector, such as a buffer.
  DataType dtype() const;
  std::optional<int64_t> AsInt() const;
  std::optional<double> AsFloat() const;
  bool IsTrue() const { return AsInt().value_or(0) != 0; }
  bool IsFalse() const { return AsInt() == 0; }
  // Unchecked: for a node whose operands have changed to match.
  Expr WithDataType(DataType dtype) const;
};

class Var : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node) { return node.kind() == Kind::kVar; }
  static Var Make(const std::string& name, DataType dtype);

  std::string name() const;
  // A distinct variable of the same name and type. `rewrite` applies to the sizes in the type.
  Var Fresh(const std::function<Node(const Node&)>& rewrite = nullptr) const;
};

class Buffer : public Var {
 public:
  using Var::Var;
  static bool Matches(const Node& node);

  // An array that is private to one thread.
  static Buffer Local(const std::string& name, DataType dtype, int64_t size);
  static Buffer Shared(const std::string& name, DataType dtype, int64_t size);
  static Buffer Global(const std::string& name, DataType dtype, int64_t size);

  DataType element_type() const;
  int alignment() const;  // In bytes.
  std::vector<Expr> shape() const;
  bool HasFixedShape() const;
  std::vector<Expr> strides() const;  // Empty if it is row-major.
  Expr offset() const;                // Of its first element, in elements.
  bool HasLayout() const;             // Whether something other than strides places its elements.
  // Row-major, with no gaps and no offset.
  bool IsDense() const;
  // A dense buffer of the same element type and scope.
  Buffer Reshaped(const std::string& name, const std::vector<Expr>& shape) const;
  // A buffer of one axis, to be declared over the same memory.
  Buffer FlatView(const Expr& size) const;
  // Whether the threads of a GPU block share it, so that accesses need barriers between them.
  bool IsSharedByThreads() const;
  // Whether a load of it becomes a shuffle, in which all threads of a warp must take part.
  bool IsSpreadOverWarp() const;
  bool IsSizedAtLaunch() const;  // Whether it is dynamic shared memory.
  bool IsOnChip() const;         // Shared, or private to a thread.
  // Distinct buffers that differ in this alone.
  Buffer WithElementType(DataType dtype) const;
  Buffer WithAlignment(int bytes) const;
};

class Range : public Node {
 public:
  using Node::Node;
  static Range Make(const Expr& min, const Expr& extent);

  Expr min() const { return detail::Field<Expr>(*this, "min"); }
  Expr extent() const { return detail::Field<Expr>(*this, "extent"); }
};

class BufferRegion : public Node {
 public:
  using Node::Node;
  static BufferRegion Make(const Buffer& buffer, const std::vector<Range>& ranges);
  static BufferRegion Point(const Buffer& buffer, const std::vector<Expr>& indices);
  static BufferRegion Whole(const Buffer& buffer);

  Buffer buffer() const { return detail::Field<Buffer>(*this, "source"); }
  std::vector<Range> ranges() const { return detail::ListField<Range>(*this, "region"); }
};

class Load : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node) { return node.kind() == Kind::kLoad; }
  static Load Make(const Buffer& buffer, const std::vector<Expr>& indices);

  Buffer buffer() const { return detail::Field<Buffer>(*this, "source"); }
  std::vector<Expr> indices() const { return detail::ListField<Expr>(*this, "indices"); }
  Load WithIndices(const std::vector<Expr>& all) const {
    return detail::With(*this, "indices", all);
  }
};

class Binary : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node) {
    return node.kind() >= Kind::kAdd && node.kind() <= Kind::kOr;
  }
  // Folds nothing. The operands have one type.
  static Binary Make(Kind kind, const Expr& a, const Expr& b);
  static Binary Make(Kind kind, const Expr& a, int64_t b);

  Expr a() const { return detail::Field<Expr>(*this, "a"); }
  Expr b() const { return detail::Field<Expr>(*this, "b"); }
};

// A cast, a logical `not`, or the hint `likely`.
class Unary : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node);

  Expr operand() const;
};

// `Select`, which may evaluate both branches, or `if_then_else`, which evaluates one.
class Choice : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node);
  static Choice Make(const Expr& condition, const Expr& if_true, const Expr& if_false, bool lazy);

  bool is_lazy() const { return kind() == Kind::kCall; }
  Expr condition() const { return Operand(0, "condition"); }
  Expr if_true() const { return Operand(1, "true_value"); }
  Expr if_false() const { return Operand(2, "false_value"); }

 private:
  Expr Operand(size_t position, const char* field) const;
};

class Call : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node) { return node.kind() == Kind::kCall; }

  std::string callee() const;
  std::string short_name() const { return callee().substr(callee().rfind('.') + 1); }
  std::vector<Expr> arguments() const { return detail::ListField<Expr>(*this, "args"); }
  bool IsPure() const;
  bool MayWriteState() const;
  bool TakesVectors() const;
  // Whether TVM's simplifier computes it for literal operands.
  bool FoldsLiterals() const;
};

class Let : public Expr {
 public:
  using Expr::Expr;
  static bool Matches(const Node& node) { return node.kind() == Kind::kLet; }
  static Let Make(const Var& var, const Expr& value, const Expr& body);

  Var var() const { return detail::Field<Var>(*this, "var"); }
  Expr value() const { return detail::Field<Expr>(*this, "value"); }
  Expr body() const { return detail::Field<Expr>(*this, "body"); }
};

Expr IntConstant(DataType dtype, int64_t value);
inline Expr BoolConstant(bool value) { return IntConstant(DataType::Bool(), value ? 1 : 0); }
Expr Not(const Expr& test);
// These three fold constants.
Expr Cast(DataType dtype, const Expr& value);
Expr And(const Expr& a, const Expr& b);
Expr Or(const Expr& a, const Expr& b);
// The vector `base, base + 1, ...`.
Expr Ramp(const Expr& base, int lanes);
bool IsUnitRamp(const Expr& expr);
inline Expr RampBase(const Expr& ramp) { return detail::Field<Expr>(ramp, "base"); }
Expr Broadcast(const Expr& value, int lanes);
Expr BroadcastValue(const Expr& broadcast);
// Picks lanes out of the concatenation of `vectors`.
Expr Shuffle(const std::vector<Expr>& vectors, const std::vector<int64_t>& picks);
Expr FloatConstant(DataType dtype, double value);
// A call of one of TVM's operators, whose result has the type of `typed_like`.
Expr CallOp(const std::string& name, const Expr& typed_like, const std::vector<Expr>& arguments);
// A variable for `count` slots on the stack, and its value. The type is the one that TVMScript
// reads.
std::pair<Var, Expr> StackSlots(const std::string& name, const std::string& kind, DataType pointee,
                                int count);
// A call that returns its operand.
Expr Reinterpret(const Expr& value);
Expr ReinterpretAs(DataType dtype, const Expr& value);
// The same scalar, as a shuffle of one lane. No pass of TVM sees through that, and every code
// generator emits the scalar alone.
Expr Opaque(const Expr& scalar);
bool IsOpaque(const Node& node);
Expr OpaqueValue(const Expr& opaque);
// By TVM's own simplifier, so for index arithmetic only.
Expr Simplified(const Expr& expr);

}  // namespace padsched::tir
