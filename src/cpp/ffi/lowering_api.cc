// The global functions behind `PartitionLoops` and `optimize`.
#include <tvm/ffi/reflection/registry.h>

#include "analysis/block_summary.h"
#include "analysis/overlap.h"
#include "analysis/read_checks.h"
#include "analysis/window.h"
#include "ffi/errors.h"
#include "ffi/values.h"
#include "kernel/cpu/cpu_kernel.h"
#include "kernel/gpu/gpu_kernel.h"
#include "lift/directives.h"
#include "tir/walk.h"
#include "transform/branchless.h"
#include "transform/inline_block.h"
#include "transform/instance.h"
#include "transform/unroll_window.h"
#include "workarounds/exact_values.h"

namespace padsched::ffi {
namespace {

using tir::detail::ToAny;

Array<Any> WithReports(const tir::Function& function,
                       const std::vector<padsched::NestReport>& reports) {
  Array<Record> nests;
  for (const padsched::NestReport& report : reports) {
    Array<Record> loops;
    for (const padsched::LoopDecision& loop : report.loops) {
      loops.push_back({{"loop", loop.loop},
                       {"policy", String(padsched::PolicyName(loop.policy))},
                       {"is_cut", loop.is_cut},
                       {"reason", loop.reason}});
    }
    nests.push_back({{"block", report.block}, {"loops", loops}, {"bodies", report.bodies}});
  }
  return {function.object(), nests};
}

Array<Any> PartitionLoops(const ObjectRef& function, int vector_lanes) {
  return ReportingRefusals("", [&] {
    std::vector<padsched::NestReport> reports;
    const tir::Function cut =
        padsched::PartitionLoops(tir::Function(function), {vector_lanes}, reports);
    return WithReports(cut, reports);
  });
}

Record SummarizeBlock(const ObjectRef& function, const ObjectRef& block) {
  const padsched::BlockSummary summary = padsched::Summarize(SiteOf(function, block));
  Array<Record> inputs;
  for (const padsched::InputSummary& input : summary.inputs) {
    inputs.push_back({{"buffer", input.buffer.object()},
                      {"taps", input.taps},
                      {"steady_taps", input.steady_taps},
                      {"reuse", input.reuse},
                      {"is_gathered", input.is_gathered},
                      {"has_channels_last", input.has_channels_last}});
  }
  return {{"name", summary.name},
          {"is_pad", summary.is_pad},
          {"is_unscheduled", summary.is_unscheduled},
          {"is_single_store", summary.is_single_store},
          {"is_independent", summary.is_independent},
          {"is_move", summary.is_move},
          {"is_identity", summary.is_identity},
          {"rounds_each_operation", summary.rounds_each_operation},
          {"window", ToAny(summary.window)},
          {"outputs", ToAny(summary.outputs)},
          {"inputs", inputs},
          {"extents", ToAny(summary.extents)},
          {"element_bits", summary.element_bits},
          {"widest_bits", summary.widest_bits}};
}

template <typename Action>
auto WithAnalysis(const ObjectRef& function, const ObjectRef& block, const Action& action) {
  return ReportingRefusals("cannot optimize block " + Quoted(tir::Block(block).name()), [&] {
    padsched::Translator translator;
    return action(padsched::BlockAnalysis(SiteOf(function, block), translator));
  });
}

// Refuses a block that reads out of bounds at any size, and returns assertions against the rest.
Any CheckReads(const ObjectRef& function, const ObjectRef& block) {
  try {
    padsched::Translator translator;
    const padsched::BlockAnalysis unused(SiteOf(function, block), translator);
  } catch (const std::runtime_error&) {
    return Array<Any>();  // What cannot be analysed is left as it is.
  }
  return WithAnalysis(function, block, [](const padsched::BlockAnalysis& analysis) {
    padsched::RefuseStrayReads(analysis);
    return ToAny(padsched::SizeAssertions(analysis));
  });
}

ObjectRef Prepend(const ObjectRef& function, const Array<ObjectRef>& statements) {
  const tir::Function original(function);
  const auto root = original.body().To<tir::Realize>();
  std::vector<tir::Stmt> body(statements.begin(), statements.end());
  body.push_back(root.block().body());
  return original.WithBody(root.WithBlock(root.block().WithBody(tir::Seq::Make(body)))).object();
}

// Nothing if they may, and no test can tell.
Optional<bool> ArgumentsMayOverlap(const ObjectRef& function) {
  const auto test = padsched::DisjointArguments(tir::Function(function));
  return test ? Optional<bool>(!test->condition.IsTrue()) : std::nullopt;
}

// `function`, which runs as `original` where the arguments overlap.
ObjectRef WithFallback(const ObjectRef& function, const ObjectRef& original) {
  const auto test = padsched::DisjointArguments(tir::Function(original));
  if (!test) return original;
  const tir::Function fast(function);
  const auto root = fast.body().To<tir::Realize>();
  const auto copy =
      tir::Duplicate(padsched::WithoutPolicies(tir::Function(original).body())).To<tir::Realize>();
  const tir::Stmt slow = copy.WithBlock(
      copy.block().WithName("arguments_overlap").WithAnnotations(tir::Annotations::Empty()));
  const tir::Stmt body =
      tir::Seq::Make({test->setup, tir::If::Make(test->condition, root.block().body(), slow)});
  return fast.WithBody(root.WithBlock(root.block().WithBody(body))).object();
}

ObjectRef KeepValuesExact(const ObjectRef& function) {
  const tir::Function original(function);
  return original.WithBody(padsched::KeepValuesExact(original.body())).object();
}

ObjectRef UnrollWindow(const ObjectRef& function, const ObjectRef& block) {
  return WithAnalysis(function, block, [](const padsched::BlockAnalysis& analysis) {
    return (padsched::WindowSize(analysis) ? padsched::UnrollWindow(analysis)
                                           : analysis.site.function)
        .object();
  });
}

// Returns the new function, or else the reason against it.
Any InlineBlock(const ObjectRef& function, const ObjectRef& block) {
  return WithAnalysis(function, block, [](const padsched::BlockAnalysis& analysis) -> Any {
    try {
      return padsched::InlineBlock(analysis).object();
    } catch (const padsched::Refusal& refusal) {
      return String(refusal.what());
    }
  });
}

template <typename Builder>
Array<Any> BuildKernel(const ObjectRef& function, const ObjectRef& block, const Builder& build) {
  return WithAnalysis(function, block, [&build](const padsched::BlockAnalysis& analysis) {
    std::vector<padsched::NestReport> reports;
    const padsched::BlockSite wide = padsched::WithWideIterators(analysis);
    const tir::Function built =
        wide.function.SameAs(analysis.site.function)
            ? build(analysis, reports)
            : build(padsched::BlockAnalysis(wide, *analysis.translator), reports);
    return WithReports(built, reports);
  });
}

Array<Any> BuildCpuKernel(const ObjectRef& function, const ObjectRef& block,
                          const Record& options) {
  const auto option = [&options](const char* name) { return options.at(name).cast<int>(); };
  const padsched::KernelShape shape{
      static_cast<size_t>(option("parallel_loops")),
      option("chunk"),
      static_cast<size_t>(option("row_loop")),
      {option("lanes"), option("rows_per_step"), option("straight_steps"), option("wide_pixels")},
      option("interleaved")};
  return BuildKernel(function, block, [&shape](const auto& analysis, auto& reports) {
    return padsched::BuildCpuKernel(analysis, shape, {shape.row.lanes}, reports);
  });
}

Array<Any> BuildGpuKernel(const ObjectRef& function, const ObjectRef& block,
                          const Record& options) {
  const auto option = [&options](const char* name) { return options.at(name).cast<int>(); };
  const padsched::GpuShape shape{option("threads"), option("vector_bytes"), option("lanes"),
                                 option("rows"), option("is_stencil") != 0};
  return BuildKernel(function, block, [&shape](const auto& analysis, auto& reports) {
    return padsched::BuildGpuKernel(analysis, shape, reports);
  });
}

ObjectRef MakeBranchless(const ObjectRef& function) {
  return padsched::MakeBranchless(tir::Function(function)).object();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef()
      .def("padsched.partition_loops", PartitionLoops)
      .def("padsched.summarize_block", SummarizeBlock)
      .def("padsched.check_reads", CheckReads)
      .def("padsched.prepend", Prepend)
      .def("padsched.arguments_may_overlap", ArgumentsMayOverlap)
      .def("padsched.with_fallback", WithFallback)
      .def("padsched.keep_values_exact", KeepValuesExact)
      .def("padsched.inline_block", InlineBlock)
      .def("padsched.unroll_window", UnrollWindow)
      .def("padsched.build_cpu_kernel", BuildCpuKernel)
      .def("padsched.build_gpu_kernel", BuildGpuKernel)
      .def("padsched.make_branchless", MakeBranchless);
}

}  // namespace padsched::ffi
