// The values that cross the language boundary.
#pragma once

#include <tvm/ffi/container/map.h>
#include <tvm/ffi/optional.h>

#include <string>
#include <vector>

#include "analysis/block_analysis.h"
#include "lift/refusal.h"

namespace padsched::ffi {

using tvm::ffi::Any;
using tvm::ffi::Array;
using tvm::ffi::ObjectRef;
using tvm::ffi::Optional;
using tvm::ffi::String;
using Record = tvm::ffi::Map<String, Any>;

inline Array<String> Strings(const std::vector<std::string>& texts) {
  Array<String> strings;
  for (const std::string& text : texts) strings.push_back(text);
  return strings;
}

inline padsched::BlockSite SiteOf(const ObjectRef& function, const ObjectRef& block) {
  for (const auto& site : padsched::BlocksOf(tir::Function(function))) {
    if (site.block().SameAs(tir::Node(block))) return site;
  }
  throw padsched::Refusal("it is not a block of this function");
}

}  // namespace padsched::ffi
