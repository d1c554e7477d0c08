// The global functions behind `decompose_padding` and the region table of `explain`.
#include <tvm/ffi/reflection/registry.h>

#include "decompose/assemble.h"
#include "decompose/region_report.h"
#include "ffi/errors.h"
#include "ffi/values.h"
#include "tir/schedule.h"

namespace padsched::ffi {
namespace {

Array<ObjectRef> Blocks(const ObjectRef& function) {
  Array<ObjectRef> blocks;
  for (const auto& site : padsched::BlocksOf(tir::Function(function)))
    blocks.push_back(site.block().object());
  return blocks;
}

// Each block below the root, with the statement of the root's body that holds it.
Array<Array<ObjectRef>> BlocksInNests(const ObjectRef& function) {
  Array<Array<ObjectRef>> pairs;
  const std::vector<padsched::BlockSite> sites = padsched::BlocksOf(tir::Function(function));
  for (size_t i = 1; i < sites.size(); ++i) {
    const std::vector<tir::Stmt>& path = sites[i].path;
    const bool has_root = path.size() > 2 && tir::Realize::Matches(path[0]);
    const tir::Stmt& nest = has_root ? path[tir::Seq::Matches(path[2]) ? 3 : 2] : path[0];
    pairs.push_back({sites[i].block().object(), nest.object()});
  }
  return pairs;
}

Array<ObjectRef> LoopsAround(const ObjectRef& function, const ObjectRef& block) {
  Array<ObjectRef> loops;
  for (const tir::For& loop : SiteOf(function, block).Loops()) loops.push_back(loop.object());
  return loops;
}

// Returns the names of the edges. Without a schedule to change, it only checks.
Array<String> DecomposePadding(const Optional<ObjectRef>& schedule, const ObjectRef& function,
                               const ObjectRef& block, const Optional<int64_t>& depth) {
  return ReportingRefusals("cannot decompose block " + Quoted(tir::Block(block).name()), [&] {
    padsched::Translator translator;
    const padsched::BlockAnalysis analysis(SiteOf(function, block), translator);
    std::optional<size_t> first_loop;
    if (depth.has_value()) first_loop = static_cast<size_t>(depth.value());
    if (first_loop >= analysis.site.Loops().size()) {
      throw padsched::Refusal("it has no loop at depth " + std::to_string(depth.value()));
    }
    const auto result =
        padsched::AssemblePieces(analysis, padsched::PlanDecomposition(analysis, first_loop));
    if (schedule.has_value()) {
      tir::Schedule(schedule.value())
          .ReplaceRoot(analysis.site.function, result.root, result.kept_blocks);
    }
    return Strings(result.edge_names);
  });
}

Record ToRecord(const padsched::RegionReport& region) {
  Array<Any> ranges;
  for (const auto& range : region.ranges)
    ranges.push_back(Array<Any>{range.text, range.begin, range.end});
  return {{"name", region.name},
          {"is_interior", region.is_interior},
          {"ranges", ranges},
          {"source", region.source}};
}

Array<Record> ReportRegions(const ObjectRef& function, const Optional<String>& block) {
  std::optional<std::string> name;
  if (block.has_value()) name = block.value();
  Array<Record> records;
  for (const auto& report : padsched::ReportRegions(tir::Function(function), name)) {
    Array<Record> regions;
    for (const auto& region : report.regions) regions.push_back(ToRecord(region));
    records.push_back({{"name", report.name},
                       {"axes", Strings(report.axes)},
                       {"is_decomposed", report.is_decomposed},
                       {"is_static", report.is_static},
                       {"regions", regions},
                       {"notes", Strings(report.notes)},
                       {"refusal", report.refusal.value_or("")}});
  }
  return records;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef()
      .def("padsched.blocks", Blocks)
      .def("padsched.blocks_in_nests", BlocksInNests)
      .def("padsched.loops_around", LoopsAround)
      .def("padsched.decompose_padding", DecomposePadding)
      .def("padsched.report_regions", ReportRegions);
}

}  // namespace padsched::ffi
