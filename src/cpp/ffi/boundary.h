// How values and errors cross the language boundary.
//
// A view crosses as the IR node that it wraps. A struct with a kTypeKey crosses as an object of
// that type, whose fields a `Fields` lists.
#pragma once

#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/registry.h>

#include "analysis/block_analysis.h"
#include "analysis/decisions.h"
#include "core/checked.h"
#include "lift/directives.h"

namespace padsched {

// A refusal as a value, for a caller that goes on to decide what to do instead.
struct Refused {
  std::string reason;
  bool is_overflow = false;
};

template <typename T>
inline constexpr const char* kTypeKey = nullptr;
template <>
inline constexpr const char* kTypeKey<Refused> = "padsched.Refused";
template <>
inline constexpr const char* kTypeKey<LoopDecision> = "padsched.LoopDecision";
template <>
inline constexpr const char* kTypeKey<NestReport> = "padsched.NestReport";

template <typename T>
struct Boxed : tvm::ffi::Object, T {
  Boxed() = default;
  explicit Boxed(T value) : T(std::move(value)) {}
  static constexpr bool _type_mutable = true;  // NOLINT(bugprone-reserved-identifier): tvm-ffi's.
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(kTypeKey<T>, Boxed, tvm::ffi::Object);
};

template <typename T>
using Fields = tvm::ffi::reflection::ObjectDef<Boxed<T>>;
using Functions = tvm::ffi::reflection::GlobalDef;

// Turns a refusal into TVM's ScheduleError. `context` says what was attempted.
template <typename Action>
auto ReportingRefusals(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    throw tir::TvmError("ScheduleError", context + refusal.what() + ".", "");
  }
}

// `action` on the analysis of `block`. A refusal reads "cannot <verb> block ...".
template <typename Action>
auto OnBlock(const std::string& verb, const tir::Function& function, const tir::Block& block,
             const Action& action) {
  return ReportingRefusals("cannot " + verb + " block " + Quoted(block.name()) + ": ", [&] {
    Translator translator;
    return action(BlockAnalysis(SiteOf(function, block), translator));
  });
}

}  // namespace padsched

namespace tvm::ffi {

template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_base_of_v<padsched::tir::Node, T> ||
                                      padsched::kTypeKey<T> != nullptr>> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr bool kIsView = std::is_base_of_v<padsched::tir::Node, T>;

  static void MoveToAny(T value, TVMFFIAny* result) {
    if constexpr (kIsView) {
      TypeTraits<ObjectRef>::MoveToAny(value.object(), result);
    } else {
      TypeTraits<ObjectRef>::MoveToAny(ObjectRef(make_object<padsched::Boxed<T>>(std::move(value))),
                                       result);
    }
  }

  static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    const auto object = TypeTraits<ObjectRef>::TryCastFromAnyView(source);
    if (!object || !object->defined()) return std::nullopt;
    if constexpr (kIsView) {
      return T(*object);
    } else {
      const auto* boxed = object->template as<padsched::Boxed<T>>();
      return boxed ? std::optional<T>(static_cast<const T&>(*boxed)) : std::nullopt;
    }
  }

  static std::string TypeStr() { return kIsView ? "ffi.Object" : padsched::kTypeKey<T>; }
  static std::string TypeSchema() { return R"({"type":"ffi.Object"})"; }
};

// Python shows a policy by its name, and never passes one back.
template <>
struct TypeTraits<padsched::core::Policy> : TypeTraits<std::string> {
  static void MoveToAny(padsched::core::Policy policy, TVMFFIAny* result) {
    TypeTraits<std::string>::MoveToAny(padsched::PolicyName(policy), result);
  }
  static std::optional<padsched::core::Policy> TryCastFromAnyView(const TVMFFIAny*) { return {}; }
};

}  // namespace tvm::ffi

namespace padsched {

// The result of `action`, or a Refused.
template <typename Action>
tvm::ffi::Any Answer(const Action& action) {
  try {
    return action();
  } catch (const core::Overflow& overflow) {
    return Refused{overflow.what(), true};
  } catch (const Refusal& refusal) {
    return Refused{refusal.what(), false};
  }
}

}  // namespace padsched
