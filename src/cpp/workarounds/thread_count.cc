#include "workarounds/thread_count.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

// TVM strips `extern_weak` from the functions that it imports, so those are declared as data.
// `count` is 0 until the first call, and -1 if the user has chosen one.
constexpr const char* kHelpers = R"(
@GET = extern_weak global i8
@SET = extern_weak global i8
@getenv = extern_weak global i8
@padsched.tvm = private constant [16 x i8] c"TVM_NUM_THREADS\00"
@padsched.omp = private constant [16 x i8] c"OMP_NUM_THREADS\00"
@padsched.count = linkonce_odr hidden global i32 0
define i32 @padsched_lend_thread_count() {
start:
  %has_set = icmp ne ptr @SET, null
  br i1 %has_set, label %look, label %done
look:
  %tvm = call ptr @getenv(ptr @padsched.tvm)
  %omp = call ptr @getenv(ptr @padsched.omp)
  %lacks_tvm = icmp eq ptr %tvm, null
  %lacks_omp = icmp eq ptr %omp, null
  %lacks_both = and i1 %lacks_tvm, %lacks_omp
  br i1 %lacks_both, label %recall, label %done
recall:
  %known = load atomic i32, ptr @padsched.count monotonic, align 4
  %is_first = icmp eq i32 %known, 0
  br i1 %is_first, label %ask, label %decide
ask:
  %held = call i32 @GET()
  call void @SET(i32 0)
  %plain = call i32 @GET()
  call void @SET(i32 %held)
  %is_plain = icmp eq i32 %held, %plain
  %found = select i1 %is_plain, i32 %plain, i32 -1
  store atomic i32 %found, ptr @padsched.count monotonic, align 4
  br label %decide
decide:
  %count = phi i32 [%known, %recall], [%found, %ask]
  %lends = icmp sgt i32 %count, 0
  br i1 %lends, label %lend, label %done
lend:
  call void @SET(i32 %count)
  ret i32 1
done:
  ret i32 0
}
define i32 @padsched_reclaim_thread_count(i32 %is_lent) {
start:
  %lent = icmp ne i32 %is_lent, 0
  br i1 %lent, label %reclaim, label %done
reclaim:
  call void @SET(i32 0)
  br label %done
done:
  ret i32 0
})";

// On one line, as TVMScript cannot parse a string of several back.
std::string Helpers() {
  std::string text = kHelpers;
  const auto replace = [&text](const std::string& from, const std::string& to) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
      text.replace(at, from.size(), to);
  };
  replace("@GET", "@_ZN3tvm7runtime9threading14MaxConcurrencyEv");
  replace("@SET", "@_ZN3tvm7runtime9threading17SetMaxConcurrencyEi");
  replace("\n  ", " ");
  replace("\n", " ");
  return text;
}

bool Launches(const tir::Stmt& code) {
  const std::vector<tir::For> loops = tir::LoopsUnder(code);
  return std::any_of(loops.begin(), loops.end(), [](const tir::For& loop) {
    return loop.loop_kind() == tir::LoopKind::kParallel;
  });
}

}  // namespace

tir::Function WithCachedThreadCount(const tir::Function& function) {
  const auto root = function.body().To<tir::Realize>();
  std::vector<tir::Stmt> checks = tir::StatementsOf(root.block().body());
  // After the assertions, which return early.
  const auto first = std::find_if(checks.begin(), checks.end(), Launches);
  if (first == checks.end()) return function;
  const tir::Stmt work = tir::Seq::Make({first, checks.end()});
  checks.erase(first, checks.end());
  const tir::Var is_lent = tir::Var::Make("is_lent", tir::DataType::Int(32));
  checks.push_back(tir::WithLlvmImport(
      Helpers(),
      tir::Seq::Make({tir::Bind::Make(is_lent, tir::CallC("padsched_lend_thread_count", {})), work,
                      tir::Evaluate(tir::CallC("padsched_reclaim_thread_count", {is_lent}))})));
  return function.WithBody(root.WithBlock(root.block().WithBody(tir::Seq::Make(checks))));
}

}  // namespace padsched
