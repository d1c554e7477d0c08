#include "tir/pass.h"

#include <tvm/ffi/container/map.h>
#include <tvm/ffi/rvalue_ref.h>

namespace padsched::tir {
namespace {

using detail::CallGlobal;
using detail::FromAny;
using detail::ReadField;
using Attributes = ffi::Map<ffi::String, ffi::Any>;

Attributes AttributesOf(const Function& function) {
  const auto attributes = detail::OptionalField<Node>(function, "attrs");
  return attributes ? ReadField(*attributes, "__dict__").cast<Attributes>() : Attributes();
}

bool IsLlvm(const Target& target) {
  return ReadField(detail::Field<Node>(target, "kind"), "name").cast<std::string>() == "llvm";
}

}  // namespace

Node MakePass(const std::string& name, const std::function<Function(const Function&)>& rewrite) {
  const auto run = [rewrite](ffi::RValueRef<ffi::ObjectRef> function, const ffi::ObjectRef&,
                             const ffi::ObjectRef&) {
    return rewrite(Function(*std::move(function))).object();
  };
  const ffi::Any info = CallGlobal("transform.PassInfo", 0, name, ffi::Array<ffi::Any>(), false);
  return FromAny<Node>(
      CallGlobal("tirx.transform.CreatePrimFuncPass", ffi::Function::FromTyped(run), info));
}

bool HasAttribute(const Function& function, const std::string& key) {
  return AttributesOf(function).count(key) != 0;
}

Function WithFlag(const Function& function, const std::string& key) {
  return FromAny<Function>(CallGlobal("ir.BaseFuncWithAttr", function, key, true));
}

Target Target::Of(const Function& function) {
  ffi::Any found = AttributesOf(function).Get("target").value_or(ffi::Any());
  if (found == nullptr) found = CallGlobal("target.TargetCurrent", true);
  if (found == nullptr) found = "llvm";
  const auto target = FromAny<Target>(CallGlobal("target.Target", found));
  if (IsLlvm(target)) {
    const auto triple = ReadField(target, "attrs").cast<Attributes>().Get("mtriple");
    CheckTriple(triple.value_or("").cast<std::string>());
  }
  return target;
}

int Target::VectorBits() const {
  if (!IsLlvm(*this)) return 0;
  // TVM's own `llvm_get_vector_width` answers for the host, whatever the target is.
  const auto has = [this](const std::string& feature) {
    return CallGlobal("target.target_has_feature", feature, *this).cast<bool>();
  };
  if (has("avx512f")) return 512;
  // Where that is not stated, a scalable vector is only known to have 128 bits.
  const auto stated = ReadField(*this, "attrs").cast<Attributes>().Get("vector-width");
  if (stated && (has("sve") || has("v"))) return std::max(stated->cast<int>(), 128);
  return has("avx") ? 256 : 128;
}

void CheckTriple(const std::string& triple) {
  try {
    const ffi::Any module = CallGlobal("ir.IRModule", Attributes(), nullptr, Attributes());
    CallGlobal("target.build.llvm", module,
               CallGlobal("target.Target", Attributes{{"kind", "llvm"}, {"mtriple", triple}}));
  } catch (const TvmError& error) {
    if (error.kind() != "InternalError") throw;
    throw TvmError("ValueError", "LLVM has no code generator for the mtriple '" + triple + "'", "");
  }
}

}  // namespace padsched::tir
