// Handles on TVM's IR nodes, reached through tvm-ffi's reflection alone.
//
// TVM's wheel ships no compiler headers, so this directory is the one place that spells its type
// keys, field names and global functions.
#pragma once

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/object.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace padsched::tir {

namespace ffi = ::tvm::ffi;

// What TVM throws.
using TvmError = ffi::Error;

enum class Kind : uint8_t {
  kOther,
  // Expressions.
  kVar,
  kIntImm,
  kFloatImm,
  kLoad,
  kCall,
  kCast,
  kSelect,
  kLet,
  kNot,
  kBitwiseNot,
  kBroadcast,
  // Expressions of two operands.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMod,
  kFloorDiv,
  kFloorMod,
  kMin,
  kMax,
  kShiftLeft,
  kShiftRight,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kAnd,
  kOr,
  // Statements.
  kFor,
  kRealize,
  kBlock,
  kStore,
  kIf,
  kSeq,
  kBind,
  kEvaluate,
  kAssert,
  kAttr,
  kWhile,
  kAllocBuffer,
  kDeclBuffer,
  kBreak,
  kContinue,
  kReturn,
};

class Node {
 public:
  explicit Node(ffi::ObjectRef object) : object_(std::move(object)) {}

  Kind kind() const;
  std::string type_name() const { return object_.GetTypeKey(); }
  const ffi::ObjectRef& object() const { return object_; }
  // Identity, for use as a key while some handle keeps the node alive.
  const void* id() const { return object_.get(); }
  bool SameAs(const Node& other) const { return id() == other.id(); }

  template <typename View>
  std::optional<View> As() const {
    if (!View::Matches(*this)) return std::nullopt;
    return View(object_);
  }
  // For a node that is known to be a View.
  template <typename View>
  View To() const {
    return View(object_);
  }

  // The node as TVMScript.
  std::string Script() const;

 private:
  ffi::ObjectRef object_;
};

inline bool IsDivision(Kind kind) { return kind >= Kind::kDiv && kind <= Kind::kFloorMod; }
bool IsExpr(const Node& node);
bool IsStmt(const Node& node);
bool StructurallyEqual(const Node& a, const Node& b);

// The node with `transform` applied to each child. It is the same node if no child changes.
// Variables are leaves, so the shapes of buffers are not visited.
Node MapChildren(const Node& node, const std::function<Node(const Node&)>& transform);
void ForEachChild(const Node& node, const std::function<void(const Node&)>& visit);

namespace detail {

ffi::Any ReadField(const Node& node, const char* name);
Node WithField(const Node& node, const char* name, const ffi::Any& value);
const ffi::Function& GlobalFunction(const char* name);
const char* TypeKey(Kind kind);

template <typename T>
ffi::Any ToAny(const T& value);

template <typename T>
ffi::Any ToAny(const std::optional<T>& value) {
  return value ? ToAny(*value) : ffi::Any();
}

template <typename T>
ffi::Any ToAny(const std::vector<T>& values) {
  ffi::Array<ffi::Any> array;
  for (const T& value : values) array.push_back(ToAny(value));
  return array;
}

template <typename T>
ffi::Any ToAny(const T& value) {
  if constexpr (std::is_base_of_v<Node, T>) {
    return value.object();
  } else {
    return value;
  }
}

template <typename View>
View FromAny(const ffi::Any& value) {
  return View(value.cast<ffi::ObjectRef>());
}

template <typename View>
std::vector<View> ListFromAny(const ffi::Any& value) {
  std::vector<View> views;
  for (const ffi::Any& item : value.cast<ffi::Array<ffi::Any>>())
    views.push_back(FromAny<View>(item));
  return views;
}

template <typename View>
View Field(const Node& node, const char* name) {
  return FromAny<View>(ReadField(node, name));
}

template <typename View>
std::optional<View> OptionalField(const Node& node, const char* name) {
  const ffi::Any value = ReadField(node, name);
  if (value == nullptr) return std::nullopt;
  return FromAny<View>(value);
}

template <typename View>
std::vector<View> ListField(const Node& node, const char* name) {
  return ListFromAny<View>(ReadField(node, name));
}

template <typename View, typename T>
View With(const View& node, const char* name, const T& value) {
  return WithField(node, name, ToAny(value)).template To<View>();
}

template <typename... Args>
ffi::Any CallGlobal(const char* name, const Args&... args) {
  return GlobalFunction(name)(ToAny(args)...);
}

// Calls a constructor whose last parameter is a source span.
template <typename View, typename... Args>
View Make(const char* name, const Args&... args) {
  return FromAny<View>(CallGlobal(name, args..., nullptr));
}

}  // namespace detail
}  // namespace padsched::tir
