// Cuts the block `pad` of a saved module along its last axis, and prints the module and the trace.
#include <dlfcn.h>
#include <padsched/padsched.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/string.h>

#include <exception>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace {

using tvm::ffi::Array;
using tvm::ffi::ObjectRef;
using tvm::ffi::String;

// TVM's wheel has no compiler headers, so TVM itself is called through its global functions.
template <typename Result = ObjectRef, typename... Args>
Result Tvm(const char* name, const Args&... args) {
  return tvm::ffi::Function::GetGlobalRequired(name)(args...).template cast<Result>();
}

ObjectRef ReadModule(const std::string& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return Tvm("ffi.FromJSONGraphString", text.str());
}

void CutAndPrint(const ObjectRef& module) {
  const ObjectRef schedule = Tvm("s_tir.schedule.TracedSchedule", module, /*seed=*/-1,
                                 /*debug_mask=*/0, /*error_render_level=*/0, /*enable_check=*/true);

  padsched::SetPartition(schedule, "pad", padsched::Partition::kNever, /*axis=*/0);
  const padsched::Pieces pieces = padsched::DecomposePadding(schedule, "pad");

  const auto loops =
      Tvm<Array<ObjectRef>>("s_tir.schedule.ScheduleGetLoops", schedule, pieces.interior);
  Tvm("s_tir.schedule.ScheduleVectorize", schedule, loops.back());

  const ObjectRef result = Tvm("transform.RunPass", padsched::transform::BranchlessPadding(),
                               Tvm("s_tir.schedule.ScheduleGetMod", schedule));
  std::cout << Tvm<String>("node.TVMScriptPrinterScript", result, nullptr) << "\n\n";
  const ObjectRef trace = Tvm("s_tir.schedule.ScheduleGetTrace", schedule);
  for (const String& line : Tvm<Array<String>>("s_tir.schedule.TraceAsPython", trace, false))
    std::cout << line << '\n';
  std::cout << "# An interior and " << pieces.edges.size() << " edges\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: cut_pad MODULE.json");
    if (dlopen(TVM_COMPILER_LIBRARY, RTLD_LAZY) == nullptr) throw std::runtime_error(dlerror());
    CutAndPrint(ReadModule(argv[1]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
