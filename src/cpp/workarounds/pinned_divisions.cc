#include "workarounds/pinned_divisions.h"

#include <algorithm>
#include <unordered_set>

#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

using Rewrite = std::function<tir::Node(const tir::Node&)>;

// Block regions are never evaluated, and TVM's analyses read them.
tir::Node MapEvaluated(const tir::Node& node, const Rewrite& rewrite) {
  if (tir::IsExpr(node)) return rewrite(node);
  const auto block = node.As<tir::Block>();
  return tir::Rebuild(node, [&](const tir::Node& child) {
    return block && !tir::IsStmt(child) ? child : MapEvaluated(child, rewrite);
  });
}

tir::Node Pin(const tir::Node& expr, const std::function<bool(const tir::Binary&)>& is_at_risk,
              tir::Expr (*hide)(const tir::Expr&)) {
  return tir::RewriteUpwards(expr, [&](const tir::Node& part) -> tir::Node {
    if (!tir::IsDivision(part.kind())) return part;
    const auto division = part.To<tir::Binary>();
    // TVM neither hoists nor simplifies what loads.
    if (!division.dtype().IsIndex() || division.b().kind() == Kind::kCall ||
        tir::IsOpaque(division.b()) || !is_at_risk(division) ||
        !tir::Collect<tir::Load>(part).empty())
      return part;
    return tir::Binary::Make(part.kind(), division.a(), hide(division.b()));
  });
}

bool HasSymbolicDivisor(const tir::Binary& division) { return !division.b().AsInt(); }

using Variables = std::unordered_set<const void*>;

bool IsReversed(const tir::Binary& division, const Variables& varying) {
  const std::vector<tir::Binary> parts = tir::Collect<tir::Binary>(division.a());
  // TVM sees through no pinned division, and takes minutes to lower another on top of it.
  const auto is_pinned = [](const tir::Binary& part) {
    return tir::IsDivision(part.kind()) && part.b().kind() == Kind::kCall;
  };
  if (std::any_of(parts.begin(), parts.end(), is_pinned)) return false;
  const auto varies = [&varying](const tir::Expr& value) {
    const std::vector<tir::Var> used = tir::Collect<tir::Var>(value);
    return std::any_of(used.begin(), used.end(),
                       [&varying](const tir::Var& var) { return varying.count(var.id()) != 0; });
  };
  return std::any_of(parts.begin(), parts.end(), [&varies](const tir::Binary& part) {
    if (part.kind() == Kind::kSub) return varies(part.b());
    const int64_t factor = std::min(part.a().AsInt().value_or(0), part.b().AsInt().value_or(0));
    return part.kind() == Kind::kMul && factor < 0 && varies(part);
  });
}

template <typename Access>
tir::Node WithPinnedIndices(const Access& access, const Variables& varying) {
  const auto is_reversed = [&varying](const tir::Binary& part) {
    return IsReversed(part, varying);
  };
  Access pinned = access;
  std::vector<tir::Expr> indices = access.indices();
  for (tir::Expr& index : indices) {
    const tir::Expr safe(Pin(index, is_reversed, tir::Opaque).object());
    if (safe.SameAs(index)) continue;
    index = safe;
    pinned = access.WithIndices(indices);
  }
  return pinned;
}

}  // namespace

tir::Stmt PinDivisions(const tir::Stmt& code) {
  const auto pin = [](const tir::Node& expr) {
    return Pin(expr, HasSymbolicDivisor, tir::Reinterpret);
  };
  return MapEvaluated(code, pin).To<tir::Stmt>();
}

tir::Stmt PinInvariantDivisions(const tir::Stmt& code, const std::vector<tir::Var>& varying) {
  const auto is_invariant = [&varying](const tir::Binary& division) {
    const auto is_used = [&division](const tir::Var& var) { return tir::Mentions(division, var); };
    return HasSymbolicDivisor(division) && std::none_of(varying.begin(), varying.end(), is_used);
  };
  const auto pin = [&](const tir::Node& expr) { return Pin(expr, is_invariant, tir::Reinterpret); };
  return MapEvaluated(code, pin).To<tir::Stmt>();
}

tir::Stmt PinReversedDivisions(const tir::Stmt& code, const std::vector<tir::Var>& iterators) {
  Variables varying;
  for (const auto& vars : {tir::DefinitionsUnder(code), iterators}) {
    for (const tir::Var& var : vars) varying.insert(var.id());
  }
  const auto pin = [&varying](const tir::Node& node) {
    if (const auto load = node.As<tir::Load>()) return WithPinnedIndices(*load, varying);
    const auto store = node.As<tir::Store>();
    return store ? WithPinnedIndices(*store, varying) : node;
  };
  return tir::RewriteUpwards(code, pin).To<tir::Stmt>();
}

}  // namespace padsched
