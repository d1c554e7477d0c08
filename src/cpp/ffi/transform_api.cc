// The global functions of transform/.
#include "analysis/window.h"
#include "ffi/boundary.h"
#include "transform/alignment.h"
#include "transform/branchless.h"
#include "transform/guards.h"
#include "transform/inline_block.h"
#include "transform/plain_nests.h"
#include "transform/sections.h"
#include "transform/tuned_blocks.h"
#include "transform/unroll_window.h"
#include "workarounds/allocations.h"
#include "workarounds/exact_values.h"
#include "workarounds/kernel_arguments.h"
#include "workarounds/offsets.h"
#include "workarounds/pinned_divisions.h"
#include "workarounds/shading_languages.h"
#include "workarounds/thread_count.h"

namespace padsched {

namespace {

template <bool kWeighsIndices>
tvm::ffi::Any Inline(const tir::Function& function, const tir::Block& block) {
  return Answer([&] {
    Translator translator;
    return InlineBlock(BlockAnalysis(SiteOf(function, block), translator), kWeighsIndices);
  });
}

tir::Function Unroll(const tir::Function& function, const tir::Block& block) {
  return OnBlock("optimize", function, block, [&function](const BlockAnalysis& analysis) {
    return WindowSize(analysis) ? UnrollWindow(analysis) : function;
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions()
      .def("padsched.inline_block", Inline<false>)
      .def("padsched.fold_block", Inline<true>)
      .def("padsched.split_into_sections", SplitIntoSections)
      .def("padsched.join_sections", JoinSections)
      .def("padsched.with_plain_nests", WithPlainNests)
      .def("padsched.unroll_window", Unroll)
      .def("padsched.make_branchless", [](const tir::Function& f) { return MakeBranchless(f); })
      .def("padsched.keep_values_exact",
           [](const tir::Function& f) { return f.WithBody(KeepValuesExact(f.body())); })
      .def("padsched.pin_reversed_divisions",
           [](const tir::Function& f) { return f.WithBody(PinReversedDivisions(f.body())); })
      .def("padsched.with_exact_literals",
           [](const tir::Function& f) { return f.WithBody(WithExactLiterals(f.body())); })
      .def("padsched.with_cuda_literals",
           [](const tir::Function& f) { return f.WithBody(WithCudaLiterals(f.body())); })
      .def("padsched.with_passable_arguments",
           [](const tir::Function& f) { return f.WithBody(WithPassableArguments(f.body())); })
      .def("padsched.with_narrow_unsigned",
           [](const tir::Function& f) { return f.WithBody(WithNarrowUnsigned(f.body())); })
      .def("padsched.with_shallow_sums",
           [](const tir::Function& f) { return f.WithBody(WithShallowSums(f.body())); })
      .def("padsched.with_opencl_selects",
           [](const tir::Function& f) {
             return f.WithBody(WithoutVectorSelects(WithWideSelects(f.body())));
           })
      .def("padsched.with_unaligned_arguments", WithUnalignedArguments)
      .def("padsched.alignment_checks", AlignmentChecks)
      .def("padsched.with_wide_offsets", WithWideOffsets)
      .def("padsched.overflow_checks", OverflowChecks)
      .def("padsched.with_cached_thread_count", WithCachedThreadCount)
      .def("padsched.static_shared_bytes", StaticSharedBytes)
      .def("padsched.can_plan_buffers", CanPlanBuffers)
      .def("padsched.restore_plain_loops", RestorePlainLoops)
      .def("padsched.with_assertions", WithAssertions)
      .def("padsched.with_fallback", WithFallback);
}

}  // namespace padsched
