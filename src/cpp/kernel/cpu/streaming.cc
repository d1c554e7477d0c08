#include "kernel/cpu/streaming.h"

#include <algorithm>
#include <set>

#include "kernel/cpu/loop_writer.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// The lines at a run's two ends are written in part, which costs more than a shorter run gains.
constexpr int64_t kShortestRunBytes = 3072;
constexpr int64_t kLineBytes = 64;

// A margin at the end is left to plain stores, since the edge's step may overlap it. The text is on
// one line, as TVMScript cannot parse a string of several back.
constexpr const char* kStreamingHelpers =
    "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1) "
    "define i32 @padsched_stream(ptr %out, i64 %out_at, ptr %in, i64 %in_at, i64 %bytes, "
    "i64 %margin) { "
    "start: %to = getelementptr i8, ptr %out, i64 %out_at "
    "%from = getelementptr i8, ptr %in, i64 %in_at "
    "%address = ptrtoint ptr %to to i64 %negated = sub i64 0, %address "
    "%head = and i64 %negated, 63 "
    "call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %head, i1 false) br label %line "
    "line: %at = phi i64 [%head, %start], [%next, %line] "
    "%source = getelementptr i8, ptr %from, i64 %at %target = getelementptr i8, ptr %to, i64 %at "
    "%value = load <8 x i64>, ptr %source, align 1 "
    "store <8 x i64> %value, ptr %target, align 64, !nontemporal !{i32 1} "
    "%next = add i64 %at, 64 %left = sub i64 %bytes, %next %has_line = icmp sge i64 %left, %margin "
    "br i1 %has_line, label %line, label %end "
    "end: %last_source = getelementptr i8, ptr %from, i64 %next "
    "%last_target = getelementptr i8, ptr %to, i64 %next "
    "call void @llvm.memcpy.p0.p0.i64(ptr %last_target, ptr %last_source, i64 %left, i1 false) "
    "ret i32 0 } "
    "define i32 @padsched_end_stream() { fence seq_cst ret i32 0 }";

// In elements of flat buffers.
struct CopiedRun {
  tir::Buffer to;
  tir::Buffer from;
  core::Expr to_start;
  core::Expr from_start;
  core::Expr length;
  int64_t step = 0;
};

std::optional<core::Expr> RampStart(const std::vector<tir::Expr>& indices, Translator& translator) {
  if (indices.size() != 1 || !tir::IsUnitRamp(indices[0])) return std::nullopt;
  return translator.Lift(tir::RampBase(indices[0]));
}

// Nothing unless the loop's stores tile one run, and each loads at the same distance.
std::optional<CopiedRun> RunOf(const tir::For& loop, Translator& translator) {
  const auto counter = translator.LiftLoop(loop);
  if (!counter || counter->range.begin != 0) return std::nullopt;
  std::optional<CopiedRun> run;
  std::set<int64_t> covered;
  for (const tir::Stmt& statement : tir::StatementsOf(loop.body())) {
    const auto store = statement.As<tir::Store>();
    const auto load = store ? store->value().As<tir::Load>() : std::nullopt;
    if (!store || !load) return std::nullopt;
    const auto to = RampStart(store->indices(), translator);
    const auto from = RampStart(load->indices(), translator);
    if (!to || !from) return std::nullopt;
    if (!run) run = CopiedRun{store->buffer(), load->buffer(), *to, *from, 0};
    const auto place = (*to - run->to_start).AsConstant();
    if (!place || *from - run->from_start != *place || !load->buffer().SameAs(run->from))
      return std::nullopt;
    for (int lane = 0; lane < load->dtype().lanes(); ++lane) covered.insert(*place + lane);
  }
  const auto step = static_cast<int64_t>(covered.size());
  if (!run || *covered.begin() != 0 || *covered.rbegin() != step - 1) return std::nullopt;
  for (core::Expr* start : {&run->to_start, &run->from_start}) {
    if (start->Slope(counter->symbol) != step) return std::nullopt;
    *start = core::Substitute(*start, {{counter->symbol, 0}});
  }
  run->step = step;
  run->length = counter->range.end * step;
  return run;
}

}  // namespace

tir::Stmt StreamLongCopies(const tir::Stmt& code, const core::Cond& is_large,
                           Translator& translator) {
  if (is_large.IsFalse()) return code;
  const LoopWriter write(translator);
  const auto stream = [&](const tir::Node& node) -> tir::Node {
    const auto loop = node.As<tir::For>();
    const auto run = loop ? RunOf(*loop, translator) : std::nullopt;
    if (!loop || !run || loop->loop_kind() != tir::LoopKind::kSerial) return node;
    const int64_t size = run->to.element_type().bits() / 8;
    const core::Cond pays = is_large && core::GreaterEqual(run->length * size, kShortestRunBytes);
    if (pays.IsFalse()) return node;
    const tir::Expr call = tir::CallC(
        "padsched_stream", {tir::PointerTo(run->to), write(run->to_start * size),
                            tir::PointerTo(run->from), write(run->from_start * size),
                            write(run->length * size), write(run->step * size + kLineBytes)});
    return tir::If::Make(translator.Emit(pays, true), tir::Evaluate(call), *loop);
  };
  const auto result = tir::RewriteUpwards(code, stream).To<tir::Stmt>();
  if (result.SameAs(code)) return code;
  // Other threads see such stores only after a fence. On x86 the atomic operation with which a
  // worker ends its share is one, and another for each task would undo the gain.
  const tir::Stmt fence = tir::If::Make(translator.Emit(is_large, true),
                                        tir::Evaluate(tir::CallC("padsched_end_stream", {})));
  return tir::WithLlvmImport(kStreamingHelpers, tir::Seq::Make({result, fence}));
}

}  // namespace padsched
