#include "tir/cached_flags.h"

#include <dlfcn.h>

namespace padsched::tir {
namespace {

#ifdef __APPLE__
constexpr const char* kLibrary = "@rpath/libtvm_compiler.dylib";
#else
constexpr const char* kLibrary = "libtvm_compiler.so";
#endif

// tvm::s_tir::ScheduleStateNode::UpdateScopeSBlockInfo(const tvm::tirx::Stmt&)
constexpr const char* kSymbol =
    "_ZN3tvm5s_tir17ScheduleStateNode21UpdateScopeSBlockInfoERKNS_4tirx4StmtE";

// TVM loads the library with local visibility, so the symbol is found only through its handle.
void* LoadedCompiler() { return dlopen(kLibrary, RTLD_LAZY | RTLD_NOLOAD); }

void* FindSymbol() {
  if (const auto lack = CachedFlagUpdater::Lack()) {
    throw ffi::Error(
        "RuntimeError",
        "padsched needs " + *lack + ". It is built for apache-tvm " PADSCHED_TVM_VERSION ".", "");
  }
  return dlsym(LoadedCompiler(), kSymbol);
}

}  // namespace

std::optional<std::string> CachedFlagUpdater::Lack() {
  void* library = LoadedCompiler();
  if (library == nullptr) return std::string(kLibrary) + " (TVM has loaded only its runtime)";
  if (dlsym(library, kSymbol) == nullptr) return std::string(kLibrary) + " with " + kSymbol;
  return std::nullopt;
}

CachedFlagUpdater::CachedFlagUpdater() {
  static void* const kAddress = FindSymbol();
  update_ = reinterpret_cast<Member>(kAddress);
}

void CachedFlagUpdater::operator()(const Node& schedule_state, const Stmt& code) const {
  update_(schedule_state.id(), code.object());
}

}  // namespace padsched::tir
