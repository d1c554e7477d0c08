// The global functions behind `PartitionLoops` and `optimize`.
#include <tvm/ffi/reflection/registry.h>

#include "ffi/errors.h"
#include "ffi/values.h"
#include "rewrite/block_summary.h"
#include "rewrite/branchless_pass.h"
#include "rewrite/cpu_kernel.h"
#include "rewrite/directives.h"
#include "rewrite/exact_values.h"
#include "rewrite/gpu_kernel.h"
#include "rewrite/inline_block.h"
#include "rewrite/instance.h"
#include "rewrite/overlap.h"
#include "rewrite/read_checks.h"
#include "rewrite/unroll_window.h"
#include "tir/walk.h"

namespace padsched::ffi {
namespace {

using rewrite::Quoted;
using tir::detail::ToAny;

Array<Any> WithReports(const tir::Function& function,
                       const std::vector<rewrite::NestReport>& reports) {
  Array<Record> nests;
  for (const rewrite::NestReport& report : reports) {
    Array<Record> loops;
    for (const rewrite::LoopDecision& loop : report.loops) {
      loops.push_back({{"loop", loop.loop},
                       {"policy", String(rewrite::PolicyName(loop.policy))},
                       {"is_cut", loop.is_cut},
                       {"reason", loop.reason}});
    }
    nests.push_back({{"block", report.block}, {"loops", loops}, {"bodies", report.bodies}});
  }
  return {function.object(), nests};
}

Array<Any> PartitionLoops(const ObjectRef& function, int vector_lanes) {
  return ReportingRefusals("", [&] {
    std::vector<rewrite::NestReport> reports;
    const tir::Function cut =
        rewrite::PartitionLoops(tir::Function(function), {vector_lanes}, reports);
    return WithReports(cut, reports);
  });
}

Record SummarizeBlock(const ObjectRef& function, const ObjectRef& block) {
  const rewrite::BlockSummary summary = rewrite::Summarize(SiteOf(function, block));
  Array<Record> inputs;
  for (const rewrite::InputSummary& input : summary.inputs) {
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
    rewrite::Translator translator;
    return action(rewrite::BlockAnalysis(SiteOf(function, block), translator));
  });
}

// Refuses a block that reads out of bounds at any size, and returns assertions against the rest.
Any CheckReads(const ObjectRef& function, const ObjectRef& block) {
  try {
    rewrite::Translator translator;
    const rewrite::BlockAnalysis unused(SiteOf(function, block), translator);
  } catch (const std::runtime_error&) {
    return Array<Any>();  // What cannot be analysed is left as it is.
  }
  return WithAnalysis(function, block, [](const rewrite::BlockAnalysis& analysis) {
    rewrite::RefuseStrayReads(analysis);
    return ToAny(rewrite::SizeAssertions(analysis));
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
  const auto test = rewrite::DisjointArguments(tir::Function(function));
  return test ? Optional<bool>(!test->condition.IsTrue()) : std::nullopt;
}

// `function`, which runs as `original` where the arguments overlap.
ObjectRef WithFallback(const ObjectRef& function, const ObjectRef& original) {
  const auto test = rewrite::DisjointArguments(tir::Function(original));
  if (!test) return original;
  const tir::Function fast(function);
  const auto root = fast.body().To<tir::Realize>();
  const auto copy =
      tir::Duplicate(rewrite::WithoutPolicies(tir::Function(original).body())).To<tir::Realize>();
  const tir::Stmt slow = copy.WithBlock(
      copy.block().WithName("arguments_overlap").WithAnnotations(tir::Annotations::Empty()));
  const tir::Stmt body =
      tir::Seq::Make({test->setup, tir::If::Make(test->condition, root.block().body(), slow)});
  return fast.WithBody(root.WithBlock(root.block().WithBody(body))).object();
}

ObjectRef KeepValuesExact(const ObjectRef& function) {
  const tir::Function original(function);
  return original.WithBody(rewrite::KeepValuesExact(original.body())).object();
}

ObjectRef UnrollWindow(const ObjectRef& function, const ObjectRef& block) {
  return WithAnalysis(function, block, [](const rewrite::BlockAnalysis& analysis) {
    return (rewrite::WindowSize(analysis) ? rewrite::UnrollWindow(analysis)
                                          : analysis.site.function)
        .object();
  });
}

// Returns the new function, or else the reason against it.
Any InlineBlock(const ObjectRef& function, const ObjectRef& block) {
  return WithAnalysis(function, block, [](const rewrite::BlockAnalysis& analysis) -> Any {
    try {
      return rewrite::InlineBlock(analysis).object();
    } catch (const rewrite::Refusal& refusal) {
      return String(refusal.what());
    }
  });
}

template <typename Builder>
Array<Any> BuildKernel(const ObjectRef& function, const ObjectRef& block, const Builder& build) {
  return WithAnalysis(function, block, [&build](const rewrite::BlockAnalysis& analysis) {
    std::vector<rewrite::NestReport> reports;
    const rewrite::BlockSite wide = rewrite::WithWideIterators(analysis);
    const tir::Function built =
        wide.function.SameAs(analysis.site.function)
            ? build(analysis, reports)
            : build(rewrite::BlockAnalysis(wide, *analysis.translator), reports);
    return WithReports(built, reports);
  });
}

Array<Any> BuildCpuKernel(const ObjectRef& function, const ObjectRef& block,
                          const Record& options) {
  const auto option = [&options](const char* name) { return options.at(name).cast<int>(); };
  const rewrite::KernelShape shape{
      static_cast<size_t>(option("parallel_loops")),
      option("chunk"),
      static_cast<size_t>(option("row_loop")),
      {option("lanes"), option("rows_per_step"), option("straight_steps"), option("wide_pixels")},
      option("interleaved")};
  return BuildKernel(function, block, [&shape](const auto& analysis, auto& reports) {
    return rewrite::BuildCpuKernel(analysis, shape, {shape.row.lanes}, reports);
  });
}

Array<Any> BuildGpuKernel(const ObjectRef& function, const ObjectRef& block,
                          const Record& options) {
  const auto option = [&options](const char* name) { return options.at(name).cast<int>(); };
  const rewrite::GpuShape shape{option("threads"), option("vector_bytes"), option("lanes"),
                                option("rows"), option("is_stencil") != 0};
  return BuildKernel(function, block, [&shape](const auto& analysis, auto& reports) {
    return rewrite::BuildGpuKernel(analysis, shape, reports);
  });
}

ObjectRef MakeBranchless(const ObjectRef& function) {
  return rewrite::MakeBranchless(tir::Function(function)).object();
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
