// The global functions behind the Relax passes.
#include <tvm/ffi/reflection/registry.h>

#include "analysis/pad_match.h"
#include "ffi/values.h"

namespace padsched::ffi {
namespace {

Optional<Record> MatchPad(const ObjectRef& function) {
  const auto match = padsched::MatchPad(tir::Function(function));
  if (!match) return std::nullopt;
  Array<Record> axes;
  for (const padsched::AxisPad& axis : match->axes) {
    axes.push_back({{"mode", axis.mode}, {"before", axis.before}, {"after", axis.after}});
  }
  return Record{{"axes", axes}, {"fill", tir::detail::ToAny(match->fill)}};
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef().def("padsched.match_pad", MatchPad);
}

}  // namespace padsched::ffi
