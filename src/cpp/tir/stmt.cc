#include "tir/stmt.h"

#include <tvm/ffi/container/map.h>

namespace padsched::tir {

using detail::CallGlobal;
using detail::Field;
using detail::FromAny;
using detail::ListField;
using detail::ReadField;

namespace {

using AnyMap = ffi::Map<ffi::Any, ffi::Any>;

// TVM's IterVarType.
constexpr int64_t kDataParallel = 0;
constexpr int64_t kThreadIndex = 1;
constexpr int64_t kReduction = 2;

AnyMap Entries(const Annotations& annotations) {
  return ffi::Any(annotations.object()).cast<AnyMap>();
}

std::optional<int64_t> AsInteger(const ffi::Any& value) {
  if (value.type_index() >= kTVMFFIDynObjectBegin) return FromAny<Expr>(value).AsInt();
  return value.try_cast<int64_t>();
}

Expr Text(const std::string& text) { return detail::Make<Expr>("ir.StringImm", text); }

}  // namespace

Annotations Annotations::Empty() { return Annotations(AnyMap()); }

bool Annotations::empty() const { return Entries(*this).empty(); }

bool Annotations::Has(const std::string& key) const { return Entries(*this).count(key) != 0; }

std::optional<std::vector<int64_t>> Annotations::Integers(const std::string& key) const {
  const auto value = Entries(*this).Get(key);
  if (!value) return std::nullopt;
  const auto items = value->try_cast<ffi::Array<ffi::Any>>();
  std::vector<int64_t> integers;
  for (const ffi::Any& item : items.value_or(ffi::Array<ffi::Any>{*value})) {
    const auto integer = AsInteger(item);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

Annotations Annotations::With(const std::string& key, int64_t value) const {
  AnyMap entries = Entries(*this);
  entries.Set(key, value);
  return Annotations(entries);
}

Annotations Annotations::Without(const std::string& key) const {
  if (!Has(key)) return *this;
  AnyMap entries = Entries(*this);
  entries.erase(key);
  return Annotations(entries);
}

For For::Make(const Var& var, const Expr& min, const Expr& extent, LoopKind kind,
              const Stmt& body) {
  return detail::Make<For>("tirx.For", var, min, extent, static_cast<int64_t>(kind), body, nullptr,
                           nullptr, nullptr);
}

For For::Bound(const Var& var, const Expr& extent, const std::string& tag, const Stmt& body) {
  const auto axis =
      detail::Make<Node>("tirx.IterVar", nullptr, Var::Make(tag, var.dtype()), kThreadIndex, tag);
  return detail::Make<For>("tirx.For", var, IntConstant(var.dtype(), 0), extent,
                           static_cast<int64_t>(LoopKind::kThreadBinding), body, axis, nullptr,
                           nullptr);
}

LoopKind For::loop_kind() const {
  return static_cast<LoopKind>(ReadField(*this, "kind").cast<int64_t>());
}

bool For::HasUnitStep() const {
  const auto step = detail::OptionalField<Expr>(*this, "step");
  return !step || step->AsInt() == 1;
}

bool For::IsPipelined() const { return annotations().Has("software_pipeline_stage"); }

std::string For::thread_tag() const {
  const auto binding = detail::OptionalField<Node>(*this, "thread_binding");
  return binding ? ReadField(*binding, "thread_tag").cast<std::string>() : "";
}

For For::WithRange(const Expr& min, const Expr& extent) const {
  return detail::With(detail::With(*this, "min", min), "extent", extent);
}

For For::WithKind(LoopKind kind) const {
  return detail::With(*this, "kind", static_cast<int64_t>(kind));
}

IterVar IterVar::Spatial(const Var& var, const Range& domain) {
  return detail::Make<IterVar>("tirx.IterVar", domain, var, kDataParallel, std::string());
}

bool IterVar::IsSpatial() const {
  return ReadField(*this, "iter_type").cast<int64_t>() == kDataParallel;
}

bool IterVar::IsReduction() const {
  return ReadField(*this, "iter_type").cast<int64_t>() == kReduction;
}

Block Block::Make(const std::string& name, const std::vector<IterVar>& iterators,
                  const AccessRegions& regions, const Stmt& body, const Annotations& annotations) {
  const std::vector<Node> none;
  return detail::Make<Block>("s_tir.SBlock", iterators, regions.reads, regions.writes, name, body,
                             nullptr, none, none, annotations);
}

std::string Block::name() const { return ReadField(*this, "name_hint").cast<std::string>(); }

AccessRegions Block::regions() const {
  return {ListField<BufferRegion>(*this, "reads"), ListField<BufferRegion>(*this, "writes")};
}

AccessRegions Block::InferRegions(const std::vector<Buffer>& buffers) const {
  AnyMap known;
  for (const Buffer& buffer : buffers) known.Set(buffer.object(), buffer.object());
  const auto lists = CallGlobal("s_tir.analysis.GetSBlockReadWriteRegion", *this, known)
                         .cast<ffi::Array<ffi::Any>>();
  return {detail::ListFromAny<BufferRegion>(lists[0]), detail::ListFromAny<BufferRegion>(lists[1])};
}

Block Block::WithRegions(const AccessRegions& regions) const {
  return detail::With(detail::With(*this, "reads", regions.reads), "writes", regions.writes);
}

Realize Realize::Make(const std::vector<Expr>& bindings, const Expr& predicate,
                      const Block& block) {
  return detail::Make<Realize>("s_tir.SBlockRealize", bindings, predicate, block);
}

Store Store::Make(const Buffer& buffer, const std::vector<Expr>& indices, const Expr& value) {
  return detail::Make<Store>("tirx.BufferStore", buffer, value, indices);
}

Stmt If::Make(const Expr& condition, const Stmt& then_case, const std::optional<Stmt>& else_case) {
  if (condition.IsTrue()) return then_case;
  if (condition.IsFalse()) return else_case.value_or(NoOp());
  if (else_case && IsNoOp(*else_case)) return Make(condition, then_case);
  return detail::Make<Stmt>("tirx.IfThenElse", condition, then_case, else_case);
}

Stmt Seq::Make(const std::vector<Stmt>& statements) {
  std::vector<Stmt> flat;
  for (const Stmt& statement : statements) {
    const auto nested = statement.As<Seq>();
    for (const Stmt& part : nested ? nested->statements() : std::vector<Stmt>{statement}) {
      if (!IsNoOp(part)) flat.push_back(part);
    }
  }
  if (flat.size() < 2) return flat.empty() ? NoOp() : flat[0];
  return detail::Make<Stmt>("tirx.SeqStmt", flat);
}

Bind Bind::Make(const Var& var, const Expr& value) {
  return detail::Make<Bind>("tirx.Bind", var, value);
}

bool Function::IsAliasFree() const {
  const auto attributes = detail::OptionalField<Node>(*this, "attrs");
  if (!attributes) return false;
  const auto flag = Field<Annotations>(*attributes, "__dict__").Integers("tirx.noalias");
  return flag == std::vector<int64_t>{1};
}

Stmt Evaluate(const Expr& value) { return detail::Make<Stmt>("tirx.Evaluate", value); }

Stmt NoOp() { return Evaluate(IntConstant(DataType::Int(32), 0)); }

bool IsNoOp(const Stmt& stmt) {
  return stmt.kind() == Kind::kEvaluate && Field<Expr>(stmt, "value").AsInt();
}

Stmt AssertValue(const Expr& condition, const std::string& message) {
  return detail::Make<Stmt>("tirx.AssertStmt", condition, Text("ValueError"),
                            std::vector<Expr>{Text(message)});
}

Stmt DeclareView(const Buffer& view, const Buffer& buffer) {
  return detail::Make<Stmt>("tirx.DeclBuffer", view, CallGlobal("tirx.BufferData", buffer));
}

Expr PointerTo(const Buffer& buffer) {
  return FromAny<Expr>(CallGlobal("tirx.BufferData", buffer));
}

// Through the union in a TVMFFIAny, as BF16StorageLegalize throws on a `reinterpret` of a pointer.
Addresses AddressesOf(const std::vector<Buffer>& buffers) {
  constexpr int64_t kUnionValue = 15;  // TVM's TVMStructFieldKind.
  const auto number = [](auto value) {
    return IntConstant(DataType::Int(32), static_cast<int64_t>(value));
  };
  const auto [slots, stack] =
      StackSlots("addresses", "tvm_ffi_any", DataType(), static_cast<int>(buffers.size()));
  std::vector<Stmt> setup{Bind::Make(slots, stack)};
  std::vector<Expr> values;
  for (size_t i = 0; i < buffers.size(); ++i) {
    setup.push_back(
        Evaluate(CallOp("tirx.tvm_struct_set", number(0),
                        {slots, number(i), number(kUnionValue), PointerTo(buffers[i])})));
    values.push_back(CallOp("tirx.tvm_struct_get", IntConstant(DataType::Int(64), 0),
                            {slots, number(i), number(kUnionValue)}));
  }
  return {Seq::Make(setup), values};
}

Stmt Barrier() {
  return Evaluate(
      CallOp("tirx.tvm_storage_sync", IntConstant(DataType::Int(32), 0), {Text("shared")}));
}

Stmt ExternScope(const Stmt& code) {
  return detail::Make<Stmt>("tirx.AttrStmt", 0, std::string("extern_scope"),
                            IntConstant(DataType::Int(32), 0), code);
}

Expr CallC(const std::string& symbol, std::vector<Expr> arguments) {
  arguments.insert(arguments.begin(), Text(symbol));
  return CallOp("tirx.call_extern", IntConstant(DataType::Int(32), 0), arguments);
}

Expr CallPure(const std::string& symbol, std::vector<Expr> arguments) {
  arguments.insert(arguments.begin(), Text(symbol));
  return CallOp("tirx.call_pure_extern", arguments.at(1), arguments);
}

Stmt WithLlvmImport(const std::string& llvm_ir, const Stmt& code) {
  return detail::Make<Stmt>("tirx.AttrStmt", 0, std::string("pragma_import_llvm"), Text(llvm_ir),
                            code);
}

std::vector<Var> DefinitionsIn(const Node& node) {
  switch (node.kind()) {
    case Kind::kFor:
      return {node.To<For>().var()};
    case Kind::kBind:
    case Kind::kLet:
      return {Field<Var>(node, "var")};
    case Kind::kAllocBuffer:
    case Kind::kDeclBuffer:
      return {Field<Var>(node, "buffer")};
    case Kind::kBlock:
      break;
    default:
      return {};
  }
  const auto block = node.To<Block>();
  std::vector<Var> defined;
  for (const IterVar& iterator : block.iterators()) defined.push_back(iterator.var());
  for (const Buffer& buffer : block.allocations()) defined.push_back(buffer);
  for (const MatchBuffer& match : block.matches()) {
    // The match binds an offset that is a variable.
    if (const auto offset = match.buffer().offset().As<Var>()) defined.push_back(*offset);
    defined.push_back(match.buffer());
  }
  return defined;
}

}  // namespace padsched::tir
