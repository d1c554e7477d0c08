// The global functions of decompose/.
#include "decompose/assemble.h"
#include "decompose/region_report.h"
#include "ffi/boundary.h"
#include "tir/schedule.h"
#include "transform/alignment.h"

namespace padsched {

template <>
inline constexpr const char* kTypeKey<RegionReport> = "padsched.RegionReport";
template <>
inline constexpr const char* kTypeKey<BlockReport> = "padsched.BlockReport";

namespace {

// Returns the names of the edges, and the earliest format that stands for this cut. Without a
// schedule, it only checks.
std::tuple<std::vector<std::string>, CutFormat> DecomposePadding(
    const std::optional<tir::Schedule>& schedule, const std::string& function_name,
    const tir::Function& function, const tir::Block& block, std::optional<int64_t> depth,
    CutFormat format) {
  return OnBlock("decompose", function, block, [&](const BlockAnalysis& analysis) {
    if (depth && static_cast<size_t>(*depth) >= analysis.site.Loops().size())
      throw Refusal("it has no loop at depth " + std::to_string(*depth));
    const DecomposedFunction result =
        AssemblePieces(analysis, PlanDecomposition(analysis, depth, format));
    if (schedule) {
      schedule->ReplaceRoot(function, result.root, result.kept_blocks);
      // LLVM vectorizes the interior, where the block as written may have taken any pointer.
      schedule->ReplaceBuffers(function_name,
                               WithUnalignedArguments(schedule->Functions().at(function_name)));
    }
    return std::tuple(result.edge_names, result.earliest_format);
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  Fields<RegionReport>()
      .def_ro("name", &RegionReport::name)
      .def_ro("is_interior", &RegionReport::is_interior)
      .def_ro("ranges", &RegionReport::ranges)
      .def_ro("box", &RegionReport::box)
      .def_ro("share", &RegionReport::share)
      .def_ro("source", &RegionReport::source);
  Fields<BlockReport>()
      .def_ro("name", &BlockReport::name)
      .def_ro("axes", &BlockReport::axes)
      .def_ro("is_decomposed", &BlockReport::is_decomposed)
      .def_ro("is_static", &BlockReport::is_static)
      .def_ro("regions", &BlockReport::regions)
      .def_ro("notes", &BlockReport::notes)
      .def_ro("refusal", &BlockReport::refusal);
  Functions()
      .def("padsched.decompose_padding", DecomposePadding)
      .def("padsched.report_regions", ReportRegions);
}

}  // namespace padsched
