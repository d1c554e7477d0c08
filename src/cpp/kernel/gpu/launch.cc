#include "kernel/gpu/launch.h"

#include "core/ordinary_sizes.h"
#include "core/simplify.h"
#include "kernel/gpu/widths.h"
#include "lift/refusal.h"
#include "workarounds/shading_languages.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

// Whether TVM's passes would take long over it, if it were repeated or under many tests.
bool IsLong(const tir::Stmt& code) {
  constexpr tir::TreeSize kLong{INT32_MAX, 1500};
  return tir::MeasureTree(code, kLong).nodes > kLong.nodes;
}

}  // namespace

Exprs Digits(const Expr& position, const Exprs& counts, const IndexTypes& types,
             Registers& registers) {
  Exprs digits(counts.size());
  size_t top = 0;
  while (top + 1 < counts.size() && counts[top] == 1) ++top;
  Expr rest = registers.Keep(position, types.offset);
  for (size_t i = counts.size(); i-- > top + 1;) {
    if (counts[i] == 1) continue;
    const Expr count = registers.Keep(counts[i], types.offset);
    const Expr quotient = registers.Quotient(rest, counts[i], types.offset);
    digits[i] = registers.Keep(rest - quotient * count, types.coordinate);
    // An offset that puts two digits together again then needs neither.
    registers.Recognize(quotient * count + digits[i], rest);
    if (i == top + 1)
      registers.Recognize(registers.Keep(quotient, types.coordinate) * count + digits[i], rest);
    rest = quotient;
  }
  if (!counts.empty() && counts[top] != 1) digits[top] = registers.Keep(rest, types.coordinate);
  return digits;
}

core::Substitution At(const std::vector<core::Iterator>& axes, const Exprs& values,
                      size_t first_axis) {
  core::Substitution at;
  for (size_t i = 0; i < values.size(); ++i) at.emplace(axes[first_axis + i].symbol, values[i]);
  return at;
}

Launch::Launch(GpuVersion version, const GpuLimits& limits, Translator& translator,
               HostValues& host)
    : version_(std::move(version)),
      limits_(limits),
      translator_(&translator),
      host_(&host),
      views_(translator, version_.offset),
      thread_(tir::Var::Make("thread", kNarrowIndex)),
      column_(tir::Var::Make("block", version_.offset)),
      row_(tir::Var::Make("block_row", version_.offset)) {}

bool Launch::IsOneRow() const {
  return blocks_.AsConstant().value_or(version_.is_checked ? INT32_MAX : INT64_MAX) <=
         limits_.grid_width;
}

// A power of two. The blocks beyond it spill into the grid's y, whose 65,535 outlast any memory.
int64_t Launch::RowWidth() const {
  int64_t width = 1;
  while (width * 2 <= limits_.grid_width) width *= 2;
  return width;
}

Launch::Block Launch::SetGrid(const Expr& blocks, int64_t threads) {
  // TVM would merge the divisions that lead to the grid's y into one, which overflows 32 bits.
  blocks_ = FromHost(blocks);
  threads_ = threads;
  if (IsOneRow()) return {Symbol(column_), Cond()};
  const Expr number = Symbol(column_) + Symbol(row_) * RowWidth();
  return {number, core::Less(number, blocks_)};
}

Expr Launch::FromHost(const Expr& value) const {
  return value.AsConstant() ? value : host_->Hide(value, version_.offset);
}

tir::Buffer Launch::NewTile(const tir::Buffer& like, const std::vector<int64_t>& extents) {
  if (!views_.ShapeOf(like))
    throw Refusal("no tile can hold the elements of " + Quoted(like.name()));
  std::vector<tir::Expr> shape;
  int64_t size = 1;
  for (const int64_t extent : extents) {
    shape.push_back(tir::IntConstant(kNarrowIndex, extent));
    size *= extent;
  }
  tir::Buffer tile = tir::Buffer::Global("tile", like.element_type(), 1).Reshaped("tile", shape);
  views_.Adopt(tile, arrays_.SharedArray("tile", like.element_type(), size));
  return tile;
}

ThreadWork Launch::OrdinaryWork(const Cond& holds, int vector_bytes, Registers& registers) const {
  ThreadWork work{{},
                  {version_.coordinate, version_.offset, {}},
                  version_.facts.With(version_.ordinary),
                  holds,
                  {vector_bytes, limits_.vector_lanes}};
  for (const core::SymbolId id : version_.sizes)
    work.types.sizes.emplace(id, registers.Keep(Expr::Symbol(id), work.types.coordinate));
  return work;
}

ThreadWork Launch::PlainWork(const Cond& holds) const {
  const tir::DataType dtype = version_.plain_coordinate;
  return {{}, {dtype, dtype, {}}, version_.facts, holds, {}};
}

tir::Stmt Launch::If(const Cond& cond, const tir::Stmt& then_case,
                     const std::optional<tir::Stmt>& else_case) const {
  return tir::If::Make(translator_->Emit(cond, version_.offset == kWideIndex), then_case,
                       else_case);
}

tir::Stmt Launch::Repeat(const std::string& name, const Expr& count, const Registers& outside,
                         const std::function<tir::Stmt(const Expr&, Registers&)>& body) const {
  const bool is_narrow = count.AsConstant().value_or(INT64_MAX) <= INT16_MAX;
  const tir::Var counter = tir::Var::Make(name, is_narrow ? kNarrowIndex : version_.offset);
  Registers registers = outside.Branch();
  const tir::Stmt code = body(count == 1 ? 0 : Symbol(counter), registers);
  if (count == 1) return registers.Then(code);
  return tir::For::Make(counter, tir::IntConstant(counter.dtype(), 0),
                        translator_->Emit(count, counter.dtype()), tir::LoopKind::kSerial,
                        registers.Then(code));
}

// TVM simplifies all enclosing tests anew at each access of an array. In a long kernel that
// takes most of a build, unless it sees only a register that holds the outcome.
tir::Stmt Launch::WithHiddenTests(const tir::Stmt& body) {
  const std::function<tir::Node(const tir::Node&)> hide = [&](const tir::Node& node) -> tir::Node {
    if (tir::IsExpr(node)) return node;
    tir::Node inner = tir::Rebuild(node, hide);
    const auto branch = inner.As<tir::If>();
    if (!branch || tir::Store::Matches(branch->then_case())) return inner;
    const tir::Var outcome = arrays_.Register(kNarrowIndex);
    return tir::Seq::Make({tir::Bind::Make(outcome, tir::Cast(kNarrowIndex, branch->condition())),
                           tir::If::Make(tir::Binary::Make(tir::Kind::kNotEqual, outcome, 0),
                                         branch->then_case(), branch->else_case())});
  };
  return hide(body).To<tir::Stmt>();
}

tir::Stmt Launch::Finish(const tir::Stmt& body) {
  if (blocks_ == 0) return tir::NoOp();
  const tir::Stmt tested = IsLong(body) ? WithHiddenTests(body) : body;
  tir::Stmt code = arrays_.Enclose(views_.Declare(tested), thread_);
  if (limits_.index_bits < 64) code = WithNarrowIndices(code);
  const auto bind = [&](const tir::Var& var, const Expr& extent, const std::string& tag) {
    code = tir::For::Bound(var, translator_->Emit(extent, var.dtype()), tag, code);
  };
  bind(thread_, threads_, "threadIdx.x");
  if (IsOneRow()) {
    bind(column_, blocks_, "blockIdx.x");
  } else {
    // No device takes an empty grid.
    const Expr launched = core::Max(blocks_, 1);
    bind(column_, core::Min(launched, RowWidth()), "blockIdx.x");
    bind(row_, CeilDiv(launched, RowWidth()), "blockIdx.y");
  }
  return host_->Then(code);
}

Cond HasElements(const BlockAnalysis& stage) {
  Cond has_elements;
  for (const core::Iterator& axis : stage.axes)
    has_elements = has_elements && core::Less(axis.range.begin, axis.range.end);
  return has_elements;
}

Cond HasOrdinarySizes(const BlockAnalysis& stage) {
  return core::OrdinarySizes(stage.survey.nest, stage.axes, stage.cuts, stage.interior,
                             stage.facts);
}

tir::Stmt LaunchVersions(const GpuSizes& sizes, const GpuLimits& limits,
                         const std::function<tir::Stmt(Launch&)>& build,
                         const std::function<tir::Stmt()>& otherwise) {
  const BlockAnalysis& last = *sizes.stages.back();
  Translator& translator = *last.translator;
  const auto launch = [&](GpuVersion version, const std::set<core::SymbolId>& narrowed) {
    HostValues host(narrowed, translator);
    Launch one(std::move(version), limits, translator, host);
    return one.Finish(build(one));
  };
  const bool has_wide = limits.index_bits >= 64;
  const GpuWidths widths =
      ChooseWidths(sizes.stages, sizes.row_length, has_wide ? sizes.ordinary : Cond());
  const core::Facts facts = last.facts.With(HasElements(last));
  const Cond fits = Cond(widths.narrow_coordinates && (widths.is_dense || !has_wide)) &&
                    widths.provided && widths.narrow_offsets;
  GpuVersion narrow{
      facts, core::Simplify(sizes.ordinary, facts), kNarrowIndex, kNarrowIndex, kNarrowIndex, {},
      false};
  if (!has_wide) {
    if (fits.IsFalse()) throw Refusal("its indices need 64 bits, which the target lacks");
    const std::string message = "block " + Quoted(last.site.block().name()) +
                                " is too large for the target, whose indices have 32 bits";
    const tir::Stmt check =
        fits.IsTrue() ? tir::NoOp() : tir::AssertValue(translator.Emit(fits, true), message);
    return tir::Seq::Make({check, launch(narrow, widths.symbols)});
  }
  if (fits.IsTrue()) return launch(narrow, {});

  // Ordinary sizes reach the second version only if they are huge, which is not worth much code.
  const Cond has_fast_way(widths.symbols.empty() || !IsLong(last.body));
  const GpuVersion wide{
      facts,      has_fast_way && core::Simplify(widths.provided && sizes.ordinary, facts),
      kWideIndex, widths.narrow_coordinates ? kNarrowIndex : kWideIndex,
      kWideIndex, widths.symbols,
      false};
  const Cond usual = HasElements(last) && sizes.ordinary && sizes.preferred;
  const Cond is_usual = core::Simplify(usual, last.facts) && fits;
  const auto general = [&] { return otherwise ? otherwise() : launch(wide, {}); };
  if (is_usual.IsFalse()) return general();
  narrow.facts = last.facts.With(usual);
  narrow.ordinary = Cond();
  narrow.is_checked = true;
  const tir::Stmt first = launch(narrow, widths.symbols);
  // See WithHiddenTests.
  tir::HiddenIntegers hidden("usual");
  const tir::Var outcome = tir::Var::Make("is_usual", kNarrowIndex);
  const tir::Stmt test = hidden.Define(outcome, translator.Emit(is_usual, true));
  const tir::Stmt choice =
      tir::If::Make(tir::Binary::Make(tir::Kind::kNotEqual, outcome, 0), first, general());
  return hidden.Declare(tir::Seq::Make({test, choice}));
}

}  // namespace padsched
