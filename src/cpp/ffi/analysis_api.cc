// The global functions of analysis/.
#include "analysis/block_summary.h"
#include "analysis/convolution.h"
#include "analysis/data_types.h"
#include "analysis/overlap.h"
#include "analysis/pad_match.h"
#include "analysis/read_checks.h"
#include "ffi/boundary.h"

namespace padsched {

template <>
inline constexpr const char* kTypeKey<InputSummary> = "padsched.InputSummary";
template <>
inline constexpr const char* kTypeKey<SlideSummary> = "padsched.SlideSummary";
template <>
inline constexpr const char* kTypeKey<ConvolutionSummary> = "padsched.ConvolutionSummary";
template <>
inline constexpr const char* kTypeKey<BlockSummary> = "padsched.BlockSummary";
template <>
inline constexpr const char* kTypeKey<AxisPad> = "padsched.AxisPad";
template <>
inline constexpr const char* kTypeKey<PadMatch> = "padsched.PadMatch";

namespace {

// Each block, with the statement of the root's body that holds it.
std::vector<std::tuple<tir::Block, tir::Stmt>> BlocksInNests(const tir::Function& function) {
  std::vector<std::tuple<tir::Block, tir::Stmt>> blocks;
  for (const BlockSite& site : BlocksOf(function)) {
    const std::vector<tir::Stmt>& path = site.path;
    const bool has_root = path.size() > 2 && tir::Realize::Matches(path[0]);
    blocks.emplace_back(site.block(), path[has_root ? (tir::Seq::Matches(path[2]) ? 3 : 2) : 0]);
  }
  return blocks;
}

// Refuses a block that reads out of bounds at any size, and returns assertions against the rest.
std::vector<tir::Stmt> CheckReads(const tir::Function& function, const tir::Block& block) {
  Translator translator;
  std::optional<BlockAnalysis> analysis;
  try {
    analysis.emplace(SiteOf(function, block), translator);
  } catch (const Refusal&) {
    return {};  // What cannot be analysed is left as it is.
  }
  return ReportingRefusals("cannot optimize block " + Quoted(block.name()) + ": ", [&analysis] {
    RefuseStrayReads(*analysis);
    return SizeAssertions(*analysis);
  });
}

// Nothing if they may, and no test can tell.
std::optional<bool> ArgumentsMayOverlap(const tir::Function& function) {
  const auto test = DisjointArguments(function);
  return test ? std::optional(!test->condition.IsTrue()) : std::nullopt;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  Fields<LoopDecision>()
      .def_ro("loop", &LoopDecision::loop)
      .def_ro("policy", &LoopDecision::policy)
      .def_ro("is_cut", &LoopDecision::is_cut)
      .def_ro("reason", &LoopDecision::reason);
  Fields<NestReport>()
      .def_ro("block", &NestReport::block)
      .def_ro("loops", &NestReport::loops)
      .def_ro("bodies", &NestReport::bodies);
  Fields<InputSummary>()
      .def_ro("buffer", &InputSummary::buffer)
      .def_ro("taps", &InputSummary::taps)
      .def_ro("interior_taps", &InputSummary::interior_taps)
      .def_ro("term_taps", &InputSummary::term_taps)
      .def_ro("reuse", &InputSummary::reuse)
      .def_ro("stride", &InputSummary::stride)
      .def_ro("is_gathered", &InputSummary::is_gathered)
      .def_ro("is_summed_along_rows", &InputSummary::is_summed_along_rows)
      .def_ro("is_elementwise", &InputSummary::is_elementwise)
      .def_ro("has_channels_last", &InputSummary::has_channels_last)
      .def_ro("is_transposed", &InputSummary::is_transposed)
      .def_ro("row_axis", &InputSummary::row_axis);
  Fields<SlideSummary>()
      .def_ro("extent", &SlideSummary::extent)
      .def_ro("stride", &SlideSummary::stride)
      .def_ro("taps", &SlideSummary::taps)
      .def_ro("dilation", &SlideSummary::dilation);
  Fields<ConvolutionSummary>()
      .def_ro("input", &ConvolutionSummary::input)
      .def_ro("planes", &ConvolutionSummary::planes)
      .def_ro("filters", &ConvolutionSummary::filters)
      .def_ro("rows", &ConvolutionSummary::rows)
      .def_ro("columns", &ConvolutionSummary::columns);
  Fields<BlockSummary>()
      .def_ro("block", &BlockSummary::block)
      .def_ro("name", &BlockSummary::name)
      .def_ro("is_pad", &BlockSummary::is_pad)
      .def_ro("is_unscheduled", &BlockSummary::is_unscheduled)
      .def_ro("is_single_store", &BlockSummary::is_single_store)
      .def_ro("is_independent", &BlockSummary::is_independent)
      .def_ro("is_move", &BlockSummary::is_move)
      .def_ro("is_identity", &BlockSummary::is_identity)
      .def_ro("rounds_each_operation", &BlockSummary::rounds_each_operation)
      .def_ro("has_slow_math", &BlockSummary::has_slow_math)
      .def_ro("terms", &BlockSummary::terms)
      .def_ro("reduces_whole_axes", &BlockSummary::reduces_whole_axes)
      .def_ro("convolution", &BlockSummary::convolution)
      .def_ro("slides_over", &BlockSummary::slides_over)
      .def_ro("outputs", &BlockSummary::outputs)
      .def_ro("inputs", &BlockSummary::inputs)
      .def_ro("extents", &BlockSummary::extents)
      .def_ro("spatial_extents", &BlockSummary::spatial_extents)
      .def_ro("window_extents", &BlockSummary::window_extents)
      .def_ro("leading_axes", &BlockSummary::leading_axes)
      .def_ro("is_resize", &BlockSummary::is_resize)
      .def_ro("has_loaded_shifts", &BlockSummary::has_loaded_shifts)
      .def_ro("divides_by_sizes", &BlockSummary::divides_by_sizes)
      .def_ro("cut_axes", &BlockSummary::cut_axes)
      .def_ro("element_bits", &BlockSummary::element_bits)
      .def_ro("widest_bits", &BlockSummary::widest_bits);
  Fields<AxisPad>()
      .def_ro("mode", &AxisPad::mode)
      .def_ro("before", &AxisPad::before)
      .def_ro("after", &AxisPad::after);
  Fields<PadMatch>().def_ro("axes", &PadMatch::axes).def_ro("fill", &PadMatch::fill);
  Functions()
      .def("padsched.blocks_in_nests", BlocksInNests)
      .def("padsched.loops_around",
           [](const tir::Function& f, const tir::Block& block) { return SiteOf(f, block).Loops(); })
      .def("padsched.summarize_block",
           [](const tir::Function& f, const tir::Block& block) {
             return Summarize(SiteOf(f, block));
           })
      .def("padsched.data_types",
           [](const tir::Block& block) {
             const std::set<std::string> types = DataTypesOf(block);
             return std::vector<std::string>(types.begin(), types.end());
           })
      .def("padsched.check_reads", CheckReads)
      .def("padsched.arguments_may_overlap", ArgumentsMayOverlap)
      .def("padsched.is_dense_convolution", IsDenseConvolution)
      .def("padsched.match_pad", MatchPad);
}

}  // namespace padsched
