// The global functions of decompose/.
#include "decompose/region_report.h"
#include "ffi/boundary.h"

namespace padsched {

template <>
inline constexpr const char* kTypeKey<RegionReport> = "padsched.RegionReport";
template <>
inline constexpr const char* kTypeKey<BlockReport> = "padsched.BlockReport";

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
  Functions().def("padsched.report_regions", ReportRegions);
}

}  // namespace padsched
