#include "tir/expr.h"

#include <algorithm>

namespace padsched::tir {

using detail::CallGlobal;
using detail::Field;
using detail::FromAny;
using detail::ListField;
using detail::ReadField;

namespace {

// TVM's CallEffectKind.
constexpr int64_t kPure = 1;
constexpr int64_t kReadState = 2;
constexpr int64_t kOpaque = 3;

Node TypeOf(const Expr& expr) { return Field<Node>(expr, "ty"); }

Node PrimType(DataType dtype) { return FromAny<Node>(CallGlobal("ir.PrimType", dtype.raw)); }

bool IsCallTo(const Node& node, const char* name) {
  return node.kind() == Kind::kCall && node.To<Call>().callee() == name;
}

std::optional<int64_t> OpAttribute(const Call& call, const char* name) {
  const Node op = Field<Node>(call, "op");
  if (op.type_name() != "ir.Op") return std::nullopt;
  const ffi::Any value = CallGlobal("ir.OpGetAttr", op, std::string(name));
  if (value.type_index() >= kTVMFFIDynObjectBegin) return FromAny<Expr>(value).AsInt();
  return value.try_cast<int64_t>();
}

}  // namespace

std::string DataType::Name() const { return ffi::DLDataTypeToString(raw); }

DataType Expr::dtype() const {
  const Node type = TypeOf(*this);
  if (type.type_name() != "ir.PrimType") return {};
  return {ReadField(type, "dtype").cast<DLDataType>()};
}

std::optional<int64_t> Expr::AsInt() const {
  if (kind() != Kind::kIntImm) return std::nullopt;
  return ReadField(*this, "value").try_cast<int64_t>();
}

std::optional<double> Expr::AsFloat() const {
  if (kind() != Kind::kFloatImm) return std::nullopt;
  return ReadField(*this, "value").cast<double>();
}

Expr Expr::WithDataType(DataType dtype) const { return detail::With(*this, "ty", PrimType(dtype)); }

Var Var::Make(const std::string& name, DataType dtype) {
  return detail::Make<Var>("ir.Var", name, PrimType(dtype));
}

std::string Var::name() const { return ReadField(*this, "name").cast<std::string>(); }

Var Var::Fresh(const std::function<Node(const Node&)>& rewrite) const {
  const Node type = TypeOf(*this);
  return detail::Make<Var>("ir.Var", name(), rewrite ? MapChildren(type, rewrite) : type);
}

bool Buffer::Matches(const Node& node) {
  return Var::Matches(node) && TypeOf(node.To<Expr>()).type_name() == "tirx.BufferType";
}

namespace {

std::string ScopeOf(const Buffer& buffer) {
  return ReadField(TypeOf(buffer), "storage_scope").cast<std::string>();
}

Buffer MakeArray(const std::string& name, const std::string& scope, DataType dtype, int64_t size,
                 int64_t alignment) {
  const std::vector<Expr> none;
  const auto type =
      detail::Make<Node>("tirx.BufferType", scope, PrimType(dtype),
                         std::vector<Expr>{IntConstant(DataType::Int(32), size)}, none,
                         IntConstant(DataType::Int(32), 0), alignment, int64_t{1}, nullptr, none);
  return detail::Make<Buffer>("ir.Var", name, type);
}

}  // namespace

Buffer Buffer::Local(const std::string& name, DataType dtype, int64_t size) {
  return MakeArray(name, "local", dtype, size, /*alignment=*/16);
}

Buffer Buffer::Shared(const std::string& name, DataType dtype, int64_t size) {
  return MakeArray(name, "shared", dtype, size, /*alignment=*/16);
}

Buffer Buffer::Global(const std::string& name, DataType dtype, int64_t size) {
  return MakeArray(name, "global", dtype, size, /*alignment=*/8);
}

int Buffer::alignment() const { return ReadField(TypeOf(*this), "data_alignment").cast<int>(); }

DataType Buffer::element_type() const {
  return {ReadField(Field<Node>(TypeOf(*this), "dtype"), "dtype").cast<DLDataType>()};
}

std::vector<Expr> Buffer::shape() const { return ListField<Expr>(TypeOf(*this), "shape"); }

std::vector<Expr> Buffer::strides() const { return ListField<Expr>(TypeOf(*this), "strides"); }

Expr Buffer::offset() const { return Field<Expr>(TypeOf(*this), "elem_offset"); }

bool Buffer::HasLayout() const { return ReadField(TypeOf(*this), "layout") != nullptr; }

bool Buffer::HasFixedShape() const {
  const std::vector<Expr> sizes = shape();
  return std::all_of(sizes.begin(), sizes.end(), [](const Expr& size) { return size.AsInt(); });
}

bool Buffer::IsDense() const { return strides().empty() && !HasLayout() && offset().IsFalse(); }

bool Buffer::IsSharedByThreads() const {
  return ScopeOf(*this).rfind("shared", 0) == 0 || IsSpreadOverWarp();
}

bool Buffer::IsSpreadOverWarp() const { return ScopeOf(*this) == "warp"; }

bool Buffer::IsSizedAtLaunch() const { return ScopeOf(*this) == "shared.dyn"; }

bool Buffer::IsOnChip() const { return IsSharedByThreads() || ScopeOf(*this) == "local"; }

Buffer Buffer::WithElementType(DataType dtype) const {
  return detail::Make<Buffer>("ir.Var", name(),
                              detail::With(TypeOf(*this), "dtype", PrimType(dtype)));
}

Buffer Buffer::WithAlignment(int bytes) const {
  return detail::Make<Buffer>("ir.Var", name(),
                              detail::With(TypeOf(*this), "data_alignment", bytes));
}

Buffer Buffer::Reshaped(const std::string& name, const std::vector<Expr>& shape) const {
  Node type = detail::With(TypeOf(*this), "shape", shape);
  type = detail::With(type, "elem_offset", IntConstant(shape.at(0).dtype(), 0));
  return detail::Make<Buffer>("ir.Var", name, type);
}

Buffer Buffer::FlatView(const Expr& size) const { return Reshaped(name() + "_flat", {size}); }

Range Range::Make(const Expr& min, const Expr& extent) {
  return detail::Make<Range>("ir.Range_from_min_extent", min, extent);
}

BufferRegion BufferRegion::Make(const Buffer& buffer, const std::vector<Range>& ranges) {
  return FromAny<BufferRegion>(CallGlobal("tirx.BufferRegion", buffer, ranges));
}

BufferRegion BufferRegion::Point(const Buffer& buffer, const std::vector<Expr>& indices) {
  std::vector<Range> ranges;
  ranges.reserve(indices.size());
  for (const Expr& index : indices)
    ranges.push_back(Range::Make(index, IntConstant(index.dtype(), 1)));
  return Make(buffer, ranges);
}

BufferRegion BufferRegion::Whole(const Buffer& buffer) {
  std::vector<Range> ranges;
  for (const Expr& size : buffer.shape())
    ranges.push_back(Range::Make(IntConstant(size.dtype(), 0), size));
  return Make(buffer, ranges);
}

Load Load::Make(const Buffer& buffer, const std::vector<Expr>& indices) {
  return detail::Make<Load>("tirx.BufferLoad", buffer, indices);
}

// Each of these node types has a constructor registered under its type key.
Binary Binary::Make(Kind kind, const Expr& a, const Expr& b) {
  return detail::Make<Binary>(detail::TypeKey(kind), a, b);
}

bool Unary::Matches(const Node& node) {
  return node.kind() == Kind::kCast || node.kind() == Kind::kNot || IsCallTo(node, "prim.likely");
}

Expr Unary::operand() const {
  if (kind() == Kind::kCall) return ListField<Expr>(*this, "args")[0];
  return Field<Expr>(*this, kind() == Kind::kCast ? "value" : "a");
}

bool Choice::Matches(const Node& node) {
  return node.kind() == Kind::kSelect || IsCallTo(node, "prim.if_then_else");
}

Choice Choice::Make(const Expr& condition, const Expr& if_true, const Expr& if_false, bool lazy) {
  if (!lazy) return detail::Make<Choice>("prim.Select", condition, if_true, if_false);
  return CallOp("prim.if_then_else", if_true, {condition, if_true, if_false}).To<Choice>();
}

Expr Choice::Operand(size_t position, const char* field) const {
  return is_lazy() ? ListField<Expr>(*this, "args")[position] : Field<Expr>(*this, field);
}

std::string Call::callee() const {
  const Node op = Field<Node>(*this, "op");
  return op.type_name() == "ir.Op" ? ReadField(op, "name").cast<std::string>() : "a function";
}

bool Call::IsPure() const {
  return OpAttribute(*this, "TCallEffectKind").value_or(kOpaque) <= kPure;
}

bool Call::MayWriteState() const {
  return OpAttribute(*this, "TCallEffectKind").value_or(kOpaque) > kReadState;
}

bool Call::TakesVectors() const { return OpAttribute(*this, "TVectorizable").value_or(0) != 0; }

bool Call::FoldsLiterals() const {
  const std::string name = short_name();
  return name == "ceil" || name == "log2" || name == "clz";
}

Binary Binary::Make(Kind kind, const Expr& a, int64_t b) {
  return Make(kind, a, IntConstant(a.dtype(), b));
}

Let Let::Make(const Var& var, const Expr& value, const Expr& body) {
  return detail::Make<Let>("prim.Let", var, value, body);
}

Expr IntConstant(DataType dtype, int64_t value) {
  return detail::Make<Expr>("ir.IntImm", dtype.raw, value);
}

Expr Cast(DataType dtype, const Expr& value) {
  if (value.dtype() == dtype) return value;
  if (const auto constant = value.AsInt(); constant && dtype.IsIndex()) {
    return IntConstant(dtype, dtype.bits() == 32 ? static_cast<int32_t>(*constant) : *constant);
  }
  return detail::Make<Expr>("prim.Cast", PrimType(dtype), value);
}

Expr And(const Expr& a, const Expr& b) { return detail::Make<Expr>("prim._OpAnd", a, b); }

Expr Or(const Expr& a, const Expr& b) { return detail::Make<Expr>("prim._OpOr", a, b); }

Expr Not(const Expr& test) { return detail::Make<Expr>("prim.Not", test); }

Expr Ramp(const Expr& base, int lanes) {
  return detail::Make<Expr>("prim.Ramp", base, IntConstant(base.dtype(), 1),
                            IntConstant(DataType::Int(32), lanes));
}

bool IsUnitRamp(const Expr& expr) {
  return expr.type_name() == "prim.Ramp" && Field<Expr>(expr, "stride").AsInt() == 1;
}

Expr Broadcast(const Expr& value, int lanes) {
  return detail::Make<Expr>("prim.Broadcast", value, IntConstant(DataType::Int(32), lanes));
}

Expr BroadcastValue(const Expr& broadcast) { return Field<Expr>(broadcast, "value"); }

Expr Shuffle(const std::vector<Expr>& vectors, const std::vector<int64_t>& picks) {
  std::vector<Expr> indices;
  indices.reserve(picks.size());
  for (const int64_t pick : picks) indices.push_back(IntConstant(DataType::Int(32), pick));
  // TVM wants at least as many lanes to pick from as are picked.
  std::vector<Expr> sources = vectors;
  int64_t missing = static_cast<int64_t>(picks.size());
  for (const Expr& vector : vectors) missing -= vector.dtype().lanes();
  if (missing > 0) {
    const DataType element = vectors[0].dtype().WithLanes(1);
    const Expr zero = element.IsInteger() || element.IsBool() ? IntConstant(element, 0)
                                                              : FloatConstant(element, 0);
    sources.push_back(missing == 1 ? zero : Broadcast(zero, static_cast<int>(missing)));
  }
  return detail::Make<Expr>("prim.Shuffle", sources, indices);
}

Expr FloatConstant(DataType dtype, double value) {
  return detail::Make<Expr>("ir.FloatImm", dtype.raw, value);
}

Expr CallOp(const std::string& name, const Expr& typed_like, const std::vector<Expr>& arguments) {
  return detail::Make<Expr>("ir.Call", TypeOf(typed_like), CallGlobal("ir.GetOp", name), arguments,
                            nullptr, std::vector<Node>{});
}

std::pair<Var, Expr> StackSlots(const std::string& name, const std::string& kind, DataType pointee,
                                int count) {
  const auto type =
      FromAny<Node>(CallGlobal("ir.PointerType", PrimType(pointee), std::string("global")));
  const auto pointer = detail::Make<Var>("ir.Var", name, type);
  return {pointer, CallOp("tirx.tvm_stack_alloca", pointer,
                          {detail::Make<Expr>("ir.StringImm", kind),
                           IntConstant(DataType::Int(32), count)})};
}

Expr Reinterpret(const Expr& value) { return CallOp("tirx.reinterpret", value, {value}); }

Expr ReinterpretAs(DataType dtype, const Expr& value) {
  return Reinterpret(value).WithDataType(dtype);
}

Expr Opaque(const Expr& scalar) { return Shuffle({scalar}, {0}); }

bool IsOpaque(const Node& node) {
  if (node.type_name() != "prim.Shuffle") return false;
  const std::vector<Expr> sources = ListField<Expr>(node, "vectors");
  return sources.size() == 1 && sources[0].dtype().lanes() == 1;
}

Expr OpaqueValue(const Expr& opaque) { return ListField<Expr>(opaque, "vectors").at(0); }

Expr Simplified(const Expr& expr) {
  constexpr int64_t kSteps = 2;
  return FromAny<Expr>(
      CallGlobal("sym.AnalyzerSimplify", CallGlobal("sym.Analyzer"), expr, kSteps));
}

}  // namespace padsched::tir
