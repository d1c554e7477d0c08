// The global functions behind `padsched.meta_schedule`.
#include <tvm/ffi/reflection/registry.h>

#include "ffi/values.h"
#include "transform/tuned_blocks.h"

namespace padsched::ffi {
namespace {

// The positions of the iterators on which the block has a boundary.
Array<int64_t> BoundaryIterators(const ObjectRef& function, const ObjectRef& block) {
  Array<int64_t> positions;
  try {
    padsched::Translator translator;
    const padsched::BlockAnalysis analysis(SiteOf(function, block), translator);
    for (size_t i = 0; i < analysis.cuts.size(); ++i) {
      if (analysis.cuts[i]) positions.push_back(static_cast<int64_t>(i));
    }
  } catch (const std::runtime_error&) {
    return {};  // What cannot be analysed is left as it is.
  }
  return positions;
}

Any RestorePlainLoops(const ObjectRef& function) {
  const auto restored = padsched::RestorePlainLoops(tir::Function(function));
  return restored ? Any(restored->object()) : Any();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef()
      .def("padsched.boundary_iterators", BoundaryIterators)
      .def("padsched.restore_plain_loops", RestorePlainLoops);
}

}  // namespace padsched::ffi
