#include "tir/node.h"

#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/reflection/accessor.h>

#include <array>
#include <string_view>
#include <unordered_map>

namespace padsched::tir {
namespace {

// In the order of Kind.
constexpr std::array kTypeKeys{
    "ffi.Object",     "ir.Var",           "ir.IntImm",       "ir.FloatImm",
    "ir.TensorLoad",  "ir.Call",          "prim.Cast",       "prim.Select",
    "prim.Let",       "prim.Not",         "prim.BitwiseNot", "prim.Broadcast",
    "prim.Add",       "prim.Sub",         "prim.Mul",        "prim.Div",
    "prim.Mod",       "prim.FloorDiv",    "prim.FloorMod",   "prim.Min",
    "prim.Max",       "prim.LShift",      "prim.RShift",     "prim.BitwiseAnd",
    "prim.BitwiseOr", "prim.BitwiseXor",  "prim.EQ",         "prim.NE",
    "prim.LT",        "prim.LE",          "prim.GT",         "prim.GE",
    "prim.And",       "prim.Or",          "tirx.For",        "s_tir.SBlockRealize",
    "s_tir.SBlock",   "tirx.BufferStore", "tirx.IfThenElse", "tirx.SeqStmt",
    "tirx.Bind",      "tirx.Evaluate",    "tirx.AssertStmt", "tirx.AttrStmt",
    "tirx.While",     "tirx.AllocBuffer", "tirx.DeclBuffer", "tirx.Break",
    "tirx.Continue",  "tirx.Return"};
static_assert(kTypeKeys.size() == static_cast<size_t>(Kind::kReturn) + 1);

[[noreturn]] void ThrowMissing(const std::string& what) {
  throw ffi::Error("RuntimeError",
                   "padsched needs " + what + ", which the loaded TVM does not have. It is built " +
                       "for apache-tvm " PADSCHED_TVM_VERSION ".",
                   "");
}

int32_t TypeIndex(std::string_view key) {
  int32_t index = 0;
  const TVMFFIByteArray bytes{key.data(), key.size()};
  if (TVMFFITypeKeyToIndex(&bytes, &index) != 0) ThrowMissing("the type " + std::string(key));
  return index;
}

bool IsInstance(int32_t type_index, int32_t base_index) {
  if (type_index == base_index) return true;
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(type_index);
  const int32_t depth = TVMFFIGetTypeInfo(base_index)->type_depth;
  return depth < type->type_depth && type->type_ancestors[depth]->type_index == base_index;
}

// What a walk descends into: code, and the small records that hold code.
bool IsChild(const ffi::Any& value) {
  static const std::array kBases{TypeIndex("ir.Expr"), TypeIndex("tirx.Stmt"),
                                 TypeIndex("ir.Range"), TypeIndex("tirx.IterVar"),
                                 TypeIndex("s_tir.MatchBufferRegion")};
  static const std::array kLeaves{TypeIndex("ir.Op"), TypeIndex("ir.GlobalVar")};
  const int32_t index = value.type_index();
  if (index < kTVMFFIDynObjectBegin || index == kLeaves[0] || index == kLeaves[1]) return false;
  return std::any_of(kBases.begin(), kBases.end(),
                     [index](int32_t base) { return IsInstance(index, base); });
}

const TVMFFIFieldInfo* FindField(const Node& node, std::string_view name) {
  const TVMFFIFieldInfo* found = nullptr;
  ffi::reflection::ForEachFieldInfoWithEarlyStop(
      TVMFFIGetTypeInfo(node.object().type_index()), [&](const TVMFFIFieldInfo* field) {
        if (std::string_view(field->name.data, field->name.size) == name) found = field;
        return found != nullptr;
      });
  if (found == nullptr) ThrowMissing("the field " + node.type_name() + "." + std::string(name));
  return found;
}

Node ShallowCopy(const Node& node) {
  static const ffi::reflection::TypeAttrColumn kCopiers(ffi::reflection::type_attr::kShallowCopy);
  const auto copier = kCopiers[node.object().type_index()].try_cast<ffi::Function>();
  if (!copier) ThrowMissing("a way to copy " + node.type_name());
  return detail::FromAny<Node>((*copier)(node.object()));
}

// Returns nothing if `value` holds no child that changes.
std::optional<ffi::Any> MapValue(const ffi::Any& value,
                                 const std::function<Node(const Node&)>& transform) {
  if (IsChild(value)) {
    const auto child = detail::FromAny<Node>(value);
    const Node mapped = transform(child);
    if (mapped.SameAs(child)) return std::nullopt;
    return ffi::Any(mapped.object());
  }
  if (value.type_index() != kTVMFFIArray) return std::nullopt;
  const auto items = value.cast<ffi::Array<ffi::Any>>();
  ffi::Array<ffi::Any> mapped = items;
  for (int64_t i = 0; i < static_cast<int64_t>(items.size()); ++i) {
    if (auto item = MapValue(items[i], transform)) mapped.Set(i, std::move(*item));
  }
  if (mapped.same_as(items)) return std::nullopt;
  return ffi::Any(mapped);
}

}  // namespace

Kind Node::kind() const {
  static const auto kKinds = [] {
    std::unordered_map<int32_t, Kind> kinds;
    for (size_t i = 0; i < kTypeKeys.size(); ++i) {
      kinds[TypeIndex(kTypeKeys[i])] = static_cast<Kind>(i);
    }
    return kinds;
  }();
  const auto kind = kKinds.find(object_.type_index());
  return kind == kKinds.end() ? Kind::kOther : kind->second;
}

std::string Node::Script() const {
  return detail::CallGlobal("node.TVMScriptPrinterScript", *this, nullptr).cast<std::string>();
}

bool IsExpr(const Node& node) {
  static const int32_t kExpr = TypeIndex("ir.Expr");
  return IsInstance(node.object().type_index(), kExpr);
}

bool IsStmt(const Node& node) {
  static const int32_t kStmt = TypeIndex("tirx.Stmt");
  return IsInstance(node.object().type_index(), kStmt);
}

bool StructurallyEqual(const Node& a, const Node& b) {
  return ffi::StructuralEqual::Equal(a.object(), b.object());
}

Node MapChildren(const Node& node, const std::function<Node(const Node&)>& transform) {
  const Kind kind = node.kind();
  if (kind == Kind::kVar || kind == Kind::kIntImm) return node;
  std::optional<Node> copy;
  ffi::reflection::ForEachFieldInfo(
      TVMFFIGetTypeInfo(node.object().type_index()), [&](const TVMFFIFieldInfo* field) {
        const auto mapped = MapValue(ffi::reflection::FieldGetter(field)(node.object()), transform);
        if (!mapped) return;
        if (!copy) copy = ShallowCopy(node);
        const ffi::reflection::FieldSetter setter(field);
        setter(copy->object(), *mapped);
      });
  return copy.value_or(node);
}

void ForEachChild(const Node& node, const std::function<void(const Node&)>& visit) {
  MapChildren(node, [&visit](const Node& child) {
    visit(child);
    return child;
  });
}

namespace detail {

ffi::Any ReadField(const Node& node, const char* name) {
  return ffi::reflection::FieldGetter(FindField(node, name))(node.object());
}

Node WithField(const Node& node, const char* name, const ffi::Any& value) {
  Node copy = ShallowCopy(node);
  const ffi::reflection::FieldSetter setter(FindField(node, name));
  setter(copy.object(), value);
  return copy;
}

const ffi::Function& GlobalFunction(const char* name) {
  // Names are literals, so their addresses are keys. The table is never destroyed, as TVM may be
  // unloaded first.
  thread_local auto* const resolved = new std::unordered_map<const char*, ffi::Function>();
  auto found = resolved->find(name);
  if (found == resolved->end()) {
    const auto function = ffi::Function::GetGlobal(name);
    if (!function) ThrowMissing(std::string("the global function ") + name);
    found = resolved->emplace(name, *function).first;
  }
  return found->second;
}

const char* TypeKey(Kind kind) { return kTypeKeys.at(static_cast<size_t>(kind)); }

}  // namespace detail
}  // namespace padsched::tir
