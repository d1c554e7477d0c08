// The installed header, on the example's replicate and circular pad, with no Python in the process.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <padsched/padsched.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/function.h>

#include <fstream>
#include <functional>
#include <sstream>
#include <string>

namespace padsched {
namespace {

using tvm::ffi::Any;
using tvm::ffi::Array;
using tvm::ffi::ObjectRef;
using tvm::ffi::StructuralEqual;

template <typename... Args>
Any Tvm(const std::string& name, const Args&... args) {
  return tvm::ffi::Function::GetGlobalRequired(name)(args...);
}

std::string Script(const Any& node) {
  return Tvm("node.TVMScriptPrinterScript", node, nullptr).cast<std::string>();
}

int Count(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// The kind and message of what `action` throws.
std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const tvm::ffi::Error& error) {
    return error.kind() + ": " + error.message();
  }
  return "no error";
}

struct Schedule {
  Schedule() {
    std::ostringstream text;
    text << std::ifstream(SAVED_PAD).rdbuf();
    constexpr int kAllDebugChecks = -1;
    object = Tvm("s_tir.schedule.TracedSchedule", Tvm("ffi.FromJSONGraphString", text.str()), 1,
                 kAllDebugChecks, 0, true)
                 .cast<ObjectRef>();
  }

  template <typename... Args>
  Any Call(const std::string& method, const Args&... args) const {
    return Tvm("s_tir.schedule.Schedule" + method, object, args...);
  }
  Any Module() const { return Call("GetMod"); }
  Any After(const ObjectRef& pass) const { return Tvm("transform.RunPass", pass, Module()); }
  ObjectRef Trace() const { return Call("GetTrace").cast<ObjectRef>(); }
  ObjectRef Loop(int depth) const {
    return Call("GetLoops", Call("GetSBlock", "pad", "main")).cast<Array<ObjectRef>>()[depth];
  }
  void Split(const ObjectRef& loop) const {
    Call("Split", loop, Array<Any>{nullptr, 4}, true, false);
  }
  std::string TraceText() const {
    std::string text;
    for (const Any& line : Tvm("s_tir.schedule.TraceAsPython", Trace(), false).cast<Array<Any>>())
      text += line.cast<std::string>() + "\n";
    return text;
  }
  int BodiesOnceCut() const { return Count(Script(After(transform::PartitionLoops())), "] = x["); }

  ObjectRef object;
};

class Api : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(dlopen(TVM_COMPILER_LIBRARY, RTLD_LAZY), nullptr) << dlerror();
  }
};

TEST_F(Api, RunsWithoutPython) { EXPECT_EQ(dlsym(RTLD_DEFAULT, "Py_Initialize"), nullptr); }

TEST_F(Api, ACutReturnsHandlesAndIsRecorded) {
  const Schedule sch;
  EXPECT_TRUE(CanDecomposePadding(sch.object, "pad"));
  const Pieces pieces = DecomposePadding(sch.object, "pad");
  EXPECT_EQ(sch.TraceText(),
            R"(b0 = sch.get_sblock(name="pad", func_name="main")
sch.annotate(block_or_loop=b0, ann_key="padsched.decompose_padding", ann_val=-1)
sch.unannotate(block_or_loop=b0, ann_key="padsched.decompose_padding")
b1 = sch.get_sblock(name="pad_axis0_before", func_name="main")
b2 = sch.get_sblock(name="pad_axis1_before", func_name="main")
b3 = sch.get_sblock(name="pad_axis1_after", func_name="main")
b4 = sch.get_sblock(name="pad_axis0_after", func_name="main")
)");
  ASSERT_EQ(pieces.edges.size(), 4U);
  EXPECT_EQ(Count(Script(sch.Call("Get", pieces.edges[2])), "pad_axis1_after"), 1);
  EXPECT_FALSE(CanDecomposePadding(sch.object, pieces.interior));
}

TEST_F(Api, ATraceReplaysToAnEqualModule) {
  const Schedule sch;
  SetPartition(sch.object, "pad", Partition::kAlways, "h");
  const Pieces pieces = DecomposePadding(sch.object, "pad", sch.Loop(1));
  ASSERT_EQ(pieces.edges.size(), 2U);
  sch.Split(sch.Loop(1));
  const auto edge_loops = sch.Call("GetLoops", pieces.edges[0]).cast<Array<ObjectRef>>();
  SetPartition(sch.object, edge_loops.back(), Partition::kNever);

  const Schedule fresh;
  EXPECT_FALSE(StructuralEqual::Equal(fresh.Module(), sch.Module()));
  Replay(sch.Trace(), fresh.object);
  EXPECT_TRUE(StructuralEqual::Equal(fresh.Module(), sch.Module()));
  EXPECT_EQ(fresh.TraceText(), sch.TraceText());
  EXPECT_EQ(fresh.BodiesOnceCut(), 9);
}

TEST_F(Api, ThePassObeysLoopsAndAxes) {
  const Schedule sch;
  SetPartition(sch.object, "pad", Partition::kNever, 0);
  SetPartition(sch.object, "pad", Partition::kNever, -1);
  EXPECT_EQ(sch.BodiesOnceCut(), 1);
  SetPartition(sch.object, sch.Loop(1), Partition::kAlways);
  EXPECT_EQ(sch.BodiesOnceCut(), 3);
  SetPartition(sch.object, "pad", Partition::kAlways, 0);
  EXPECT_EQ(sch.BodiesOnceCut(), 9);
}

TEST_F(Api, ThePassCutsOnce) {
  const Any once = Schedule().After(transform::PartitionLoops());
  EXPECT_EQ(Count(Script(once), "padsched.is_cut"), 1);
  EXPECT_TRUE(
      StructuralEqual::Equal(Tvm("transform.RunPass", transform::PartitionLoops(), once), once));
}

TEST_F(Api, ThePassRefusesTheTunersChoices) {
  const Schedule sch;
  sch.Call("Annotate", sch.Call("GetSBlock", "root", "main"), "padsched.schedule", 1);
  EXPECT_EQ(Count(ErrorOf([&] { sch.BodiesOnceCut(); }), "holds the tuner's choices"), 1);
}

TEST_F(Api, BranchlessPaddingRemovesARemainder) {
  const Schedule sch;
  const std::string branchless = Script(sch.After(transform::BranchlessPadding()));
  EXPECT_GT(Count(Script(sch.Module()), "% 40"), 0);
  EXPECT_EQ(Count(branchless, "% 40"), 0) << branchless;
}

TEST_F(Api, BadArgumentsChangeNothing) {
  const Schedule sch;
  const ObjectRef foreign = Schedule().Loop(0);
  EXPECT_EQ(ErrorOf([&] { DecomposePadding(sch.object, "blur"); }),
            "ScheduleError: no block is named `blur`. Blocks: `root`, `pad`.");
  EXPECT_EQ(ErrorOf([&] { DecomposePadding(ObjectRef(), "pad"); }),
            "TypeError: expected a Schedule, got None");
  EXPECT_EQ(ErrorOf([&] { CanDecomposePadding(sch.object, foreign); }),
            "TypeError: expected a block handle or name, got s_tir.LoopRV");
  EXPECT_EQ(ErrorOf([&] { SetPartition(sch.object, "pad", Partition::kNever, true); }),
            "TypeError: expected the position or name of an axis, got bool");
  EXPECT_EQ(ErrorOf([&] { Replay(sch.object, sch.object); }),
            "TypeError: expected a Trace, got s_tir.Schedule");
  EXPECT_EQ(Count(ErrorOf([&] { SetPartition(sch.object, foreign, Partition::kNever); }),
                  "of another schedule"),
            1);
  EXPECT_EQ(sch.TraceText(), "");
  EXPECT_TRUE(StructuralEqual::Equal(sch.Module(), Schedule().Module()));
}

}  // namespace
}  // namespace padsched
