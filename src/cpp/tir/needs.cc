#include "tir/needs.h"

#include <tvm/ffi/reflection/accessor.h>

#include <iterator>
#include <set>
#include <sstream>

#include "tir/cached_flags.h"
#include "tir/node.h"

namespace padsched::tir {
namespace {

// Nothing if there is no such type.
std::optional<std::set<std::string>> FieldsOfType(const std::string& key) {
  std::set<std::string> fields;
  try {
    ffi::reflection::ForEachFieldInfo(
        TVMFFIGetTypeInfo(ffi::TypeKeyToIndex(key)),
        [&](const TVMFFIFieldInfo* field) { fields.emplace(field->name.data, field->name.size); });
  } catch (const ffi::Error&) {
    return std::nullopt;
  }
  return fields;
}

// Null if TVM lacks the function, or if it raises.
template <typename... Args>
ffi::Any AskTvm(const char* function, const Args&... args) {
  try {
    return ffi::Function::GetGlobalRequired(function)(args...);
  } catch (const ffi::Error&) {
    return nullptr;
  }
}

constexpr const char* kNeeds = R"(
type ffi.Object
type ir.Call op args
type ir.DictAttrs __dict__
type ir.Expr ty
type ir.FloatImm value
type ir.GlobalVar name_hint
type ir.IRModule functions
type ir.IntImm value
type ir.Op name
type ir.PrimType dtype
type ir.Range min extent
type ir.StringImm value
type ir.TensorLoad source indices
type ir.TensorRegion source region
type ir.Var name
type prim.Add a b
type prim.Sub a b
type prim.Mul a b
type prim.Div a b
type prim.Mod a b
type prim.FloorDiv a b
type prim.FloorMod a b
type prim.Min a b
type prim.Max a b
type prim.LShift a b
type prim.RShift a b
type prim.BitwiseAnd a b
type prim.BitwiseOr a b
type prim.BitwiseXor a b
type prim.EQ a b
type prim.NE a b
type prim.LT a b
type prim.LE a b
type prim.GT a b
type prim.GE a b
type prim.And a b
type prim.Or a b
type prim.BitwiseNot
type prim.Broadcast value
type prim.Cast value
type prim.Let var value body
type prim.Not a
type prim.Ramp stride
type prim.Select condition true_value false_value
type prim.Shuffle vectors
type s_tir.Instruction kind inputs attrs
type s_tir.InstructionKind name
type s_tir.LoopRV
type s_tir.MatchBufferRegion buffer source
type s_tir.SBlock name_hint iter_vars reads writes init body alloc_buffers match_buffers annotations
type s_tir.SBlockRV
type s_tir.SBlockRealize iter_values predicate block
type s_tir.Schedule
type s_tir.ScheduleState mod debug_mask enable_check
type s_tir.Trace insts decisions
type sym.IterMapResult indices
type sym.IterSplitExpr scale extent
type sym.IterSumExpr args base
type target.Target kind attrs
type target.TargetKind name
type tirx.AllocBuffer buffer
type tirx.AssertStmt
type tirx.AttrStmt
type tirx.Bind var value
type tirx.Break
type tirx.BufferStore buffer indices value
type tirx.BufferType dtype shape strides elem_offset data_alignment layout storage_scope
type tirx.Continue
type tirx.DeclBuffer buffer data
type tirx.Evaluate value
type tirx.For loop_var min extent step kind thread_binding body annotations
type tirx.IfThenElse condition then_case else_case
type tirx.IterVar var dom iter_type thread_tag
type tirx.PrimFunc params body attrs
type tirx.Return
type tirx.SeqStmt seq
type tirx.Stmt
type tirx.While
function ir.BaseFuncWithAttr ir.Call ir.FloatImm ir.GetOp ir.IRModule ir.IntImm ir.Module_FromExpr
function ir.Module_GetGlobalVar ir.Module_UpdateFunction ir.OpGetAttr ir.PointerType ir.PrimType
function ir.Range_from_min_extent ir.StringImm ir.Var node.TVMScriptPrinterScript prim.Add prim.Sub
function prim.Mul prim.Div prim.Mod prim.FloorDiv prim.FloorMod prim.Min prim.Max prim.LShift
function prim.RShift prim.BitwiseAnd prim.BitwiseOr prim.BitwiseXor prim.EQ prim.NE prim.LT prim.LE
function prim.GT prim.GE prim.And prim.Or prim.Broadcast prim.Cast prim.Let prim.Not prim.Ramp
function prim.Select prim.Shuffle prim._OpAnd prim._OpOr s_tir.SBlock s_tir.SBlockRealize
function s_tir.analysis.GetSBlockReadWriteRegion s_tir.schedule.ScheduleAnnotate
function s_tir.schedule.ScheduleGet s_tir.schedule.ScheduleGetFuncWorkingOn
function s_tir.schedule.ScheduleGetMod s_tir.schedule.ScheduleGetSBlock
function s_tir.schedule.ScheduleGetState s_tir.schedule.ScheduleState
function s_tir.schedule.ScheduleStateGetCachedFlags s_tir.schedule.ScheduleStateGetSRef
function s_tir.schedule.ScheduleStateReplace s_tir.schedule.ScheduleUnannotate
function s_tir.schedule.ScheduleWorkOn s_tir.schedule.Trace s_tir.schedule.TraceApplyToSchedule
function s_tir.schedule.TraceGetDecision s_tir.schedule.TracedSchedule
function s_tir.transform.CanonicalizeLoop s_tir.transform.CompactBufferAllocation
function s_tir.transform.ConvertBlocksToOpaque s_tir.transform.LiftThreadBinding
function s_tir.transform.LowerCrossThreadReduction s_tir.transform.LowerInitBlock
function s_tir.transform.ManifestSharedMemoryLocalStage
function s_tir.transform.PlanAndUpdateBufferAllocationLocation sym.Analyzer
function sym.AnalyzerCanProveEqual sym.AnalyzerSimplify sym.DetectIterMap target.Target
function target.TargetCurrent target.build.llvm target.target_has_feature tirx.AllocBuffer
function tirx.AssertStmt tirx.AttrStmt tirx.Bind tirx.BufferData tirx.BufferLoad tirx.BufferRegion
function tirx.BufferStore tirx.BufferType tirx.DeclBuffer tirx.Evaluate tirx.For tirx.IfThenElse
function tirx.IterVar tirx.SeqStmt tirx.transform.CreatePrimFuncPass transform.PassInfo
function transform.RunPass tvm.codegen.llvm.GetHostCPUFeatures
operator prim.if_then_else TCallEffectKind
operator prim.likely TCallEffectKind TVectorizable
operator tirx.call_extern
operator tirx.call_pure_extern TCallEffectKind
operator tirx.reinterpret
operator tirx.tvm_stack_alloca
operator tirx.tvm_storage_sync
operator tirx.tvm_struct_get
operator tirx.tvm_struct_set
)";

}  // namespace

const char* TvmNeeds() { return kNeeds; }

std::map<std::string, std::vector<std::string>> MissingFromTvm(const std::string& needs) {
  // Without the compiler nearly all else is missing too, which would bury the cause.
  if (const auto lack = CachedFlagUpdater::Lack()) return {{"libraries", {*lack}}};
  std::map<std::string, std::vector<std::string>> missing;
  std::istringstream lines(needs);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string owner;
    words >> kind;
    if (kind != "function") words >> owner;
    const std::vector<std::string> names(std::istream_iterator<std::string>(words), {});
    const auto report = [&](const char* heading, const auto& is_there) {
      for (const std::string& name : names) {
        if (is_there(name)) continue;
        missing[heading].push_back(owner.empty() ? name : owner);
        if (!owner.empty()) missing[heading].back().append(".").append(name);
      }
    };
    if (kind == "function") {
      report("global functions",
             [](const std::string& name) { return ffi::Function::GetGlobal(name).has_value(); });
    } else if (kind == "type") {
      const auto fields = FieldsOfType(owner);
      if (!fields) missing["types"].push_back(owner);
      report("fields", [&](const std::string& name) { return !fields || fields->count(name) > 0; });
    } else if (kind == "operator") {
      const ffi::Any op = AskTvm("ir.GetOp", owner);
      if (op == nullptr) missing["operators"].push_back(owner);
      report("operators", [&](const std::string& name) {
        return op == nullptr || AskTvm("ir.OpGetAttr", op, name) != nullptr;
      });
    }
  }
  return missing;
}

}  // namespace padsched::tir
