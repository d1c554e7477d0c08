#include "lift/directives.h"

#include <algorithm>
#include <array>
#include <set>

#include "lift/refusal.h"
#include "tir/iterator_names.h"

namespace padsched {
namespace {

constexpr std::array kNames{"NEVER", "AUTO", "ALWAYS", "WHERE_POSSIBLE"};

std::vector<core::Policy> Decode(const tir::Annotations& annotations, size_t count,
                                 const std::string& owner) {
  const auto codes = annotations.Integers(kPolicyKey).value_or(std::vector<int64_t>{-1});
  std::vector<core::Policy> policies;
  for (const int64_t code : codes) {
    if (code >= 0 && code < static_cast<int64_t>(kNames.size())) {
      policies.push_back(static_cast<core::Policy>(code));
    }
  }
  if (policies.size() != count || codes.size() != count) {
    throw Refusal("the annotation " + Quoted(kPolicyKey) + " of " + owner + " holds an unknown " +
                  "policy. Expected " + std::to_string(count) +
                  " of the codes 0 (NEVER), 1 (AUTO), " +
                  "2 (ALWAYS) and 3 (ALWAYS where possible)");
  }
  return policies;
}

// TVM copies a block's annotations to the blocks that it derives from it, whose iterators are
// others. A user derives an `init`, and a tuner's rules any kind. Elsewhere it is a mistake.
bool HasInheritedList(const tir::Block& block, bool is_tuned) {
  const auto codes = block.annotations().Integers(kPolicyKey);
  return (is_tuned || tir::IsInit(block)) && codes && codes->size() != block.iterators().size();
}

std::vector<core::Policy> Decode(const tir::Block& block, size_t count) {
  return Decode(block.annotations(), count, "block " + Quoted(block.name()));
}

// What `partition` set on a block, for the iterators that it had then.
struct NamedPolicies {
  tir::Names axes;
  std::vector<core::Policy> policies;

  std::vector<core::Policy> For(const tir::Block& block) const {
    std::vector<core::Policy> followed;
    for (const auto& origin : tir::OriginsOf(tir::IteratorNames(block), axes))
      followed.push_back(origin ? policies[*origin] : core::Policy::kAuto);
    return followed;
  }
};

std::optional<NamedPolicies> NamedPoliciesOf(const tir::Block& block) {
  if (!block.annotations().Has(kPolicyKey)) return std::nullopt;
  const auto axes = tir::NamesUnder(block.annotations(), kAxesKey);
  if (!axes) return std::nullopt;
  return NamedPolicies{*axes, Decode(block, axes->size())};
}

void RefuseLostAxes(const tir::Block& block, const NamedPolicies& named) {
  const tir::Names now = tir::IteratorNames(block);
  // What these lack is still an iterator of the update, or of the block around them.
  if (tir::IsInit(block) || tir::IsBlockized(now, named.axes)) return;
  const auto origins = tir::OriginsOf(now, named.axes);
  for (size_t axis = 0; axis < named.axes.size(); ++axis) {
    if (named.policies[axis] == core::Policy::kAuto ||
        std::count(origins.begin(), origins.end(), axis) != 0)
      continue;
    throw Refusal("block " + Quoted(block.name()) + " has the policy " +
                  PolicyName(named.policies[axis]) + " for its axis " + Quoted(named.axes[axis]) +
                  ", which a later primitive replaced. Call `partition` on this block again, for " +
                  "an axis that it has now");
  }
}

// Of two policies for one loop, NEVER prevails, and AUTO yields.
core::Policy Stricter(core::Policy a, core::Policy b) {
  return a == core::Policy::kNever || b == core::Policy::kAuto ? a : b;
}

// `blockize` leaves the policies on the inner block, and the outer loops drive the new one.
std::vector<core::Policy> PoliciesFromWithin(const tir::Block& outer) {
  const std::vector<tir::IterVar> iterators = outer.iterators();
  std::vector<core::Policy> policies(iterators.size(), core::Policy::kAuto);
  for (const std::vector<tir::Stmt>& path : tir::BlockPaths(outer.body())) {
    const auto inner = path.back().To<tir::Realize>();
    const auto named = NamedPoliciesOf(inner.block());
    if (!named) continue;
    const std::vector<core::Policy> own = named->For(inner.block());
    const bool has_parts = tir::IsBlockized(tir::IteratorNames(inner.block()), named->axes);
    for (size_t i = 0; i < iterators.size(); ++i) {
      if (has_parts) policies[i] = Stricter(policies[i], named->For(outer)[i]);
      for (size_t axis = 0; axis < own.size(); ++axis) {
        if (tir::Mentions(inner.bindings()[axis], iterators[i].var()))
          policies[i] = Stricter(policies[i], own[axis]);
      }
    }
  }
  return policies;
}

// The policy that the iterators' `policies` give to a loop. Nothing if it drives none of them.
std::optional<core::Policy> PolicyOfDriver(const tir::For& loop, const tir::Realize& realize,
                                           const std::vector<core::Policy>& policies) {
  const std::vector<tir::Expr> bindings = realize.bindings();
  std::optional<core::Policy> policy;
  for (size_t i = 0; i < policies.size(); ++i) {
    if (tir::Mentions(bindings[i], loop.var()))
      policy = Stricter(policy.value_or(core::Policy::kAuto), policies[i]);
  }
  return policy == core::Policy::kAlways ? core::Policy::kWherePossible : policy;
}

}  // namespace

bool IsTuned(const tir::Function& function) {
  const auto root = function.body().As<tir::Realize>();
  return root && root->block().annotations().Has(kTunedKey);
}

std::vector<core::Policy> SurvivingPolicies(const tir::Block& block) {
  if (const auto named = NamedPoliciesOf(block)) return named->For(block);
  const size_t count = block.iterators().size();
  const auto codes = block.annotations().Integers(kPolicyKey);
  return codes && codes->size() == count ? Decode(block, count) : PoliciesFromWithin(block);
}

std::vector<core::Policy> AxisPolicies(const tir::Block& block) {
  const auto named = NamedPoliciesOf(block);
  if (!named) return {};
  RefuseLostAxes(block, *named);
  return named->For(block);
}

std::optional<core::Policy> PolicyOf(const tir::For& loop,
                                     const std::optional<tir::Realize>& realize, bool is_tuned) {
  if (loop.annotations().Has(kPolicyKey)) {
    return Decode(loop.annotations(), 1, "loop " + Quoted(loop.var().name()))[0];
  }
  if (!realize) return std::nullopt;
  const tir::Block block = realize->block();
  const bool has_list = block.annotations().Has(kPolicyKey);
  if (has_list && !block.annotations().Has(kAxesKey)) {
    if (HasInheritedList(block, is_tuned)) return std::nullopt;
    return PolicyOfDriver(loop, *realize, Decode(block, block.iterators().size()));
  }
  const auto policy =
      PolicyOfDriver(loop, *realize, has_list ? AxisPolicies(block) : PoliciesFromWithin(block));
  // An axis that nobody set may still take the policy of a pad that is folded into it.
  return policy == core::Policy::kAuto ? std::nullopt : policy;
}

tir::Function MarkWindowLoops(const tir::Function& function) {
  std::set<const void*> window_vars;
  for (const std::vector<tir::Stmt>& path : tir::BlockPaths(function.body())) {
    const auto realize = path.back().To<tir::Realize>();
    const std::vector<core::Policy> policies = AxisPolicies(realize.block());
    for (size_t i = 0; i < policies.size(); ++i) {
      if (policies[i] == core::Policy::kAlways && realize.block().iterators()[i].IsReduction())
        window_vars.insert(realize.bindings()[i].id());
    }
  }
  if (window_vars.empty()) return function;
  const auto mark = [&window_vars](const tir::Node& node) -> tir::Node {
    const auto loop = node.As<tir::For>();
    if (!loop || window_vars.count(loop->var().id()) == 0 || PolicyOf(*loop)) return node;
    return WithPolicy(*loop, core::Policy::kAlways);
  };
  return function.WithBody(tir::RewriteUpwards(function.body(), mark).To<tir::Stmt>());
}

tir::Function MovePoliciesToLoops(const tir::Function& function) {
  const bool is_tuned = IsTuned(function);
  return function.WithBody(
      tir::RewriteUpwards(function.body(), [is_tuned](const tir::Node& node) -> tir::Node {
        const auto loop = node.As<tir::For>();
        if (!loop || loop->annotations().Has(kPolicyKey)) return node;
        for (const std::vector<tir::Stmt>& path : tir::BlockPaths(loop->body())) {
          const auto policy = PolicyOf(*loop, path.back().To<tir::Realize>(), is_tuned);
          if (!policy || policy == core::Policy::kAuto) continue;
          return WithPolicy(*loop, *policy);
        }
        return node;
      }).To<tir::Stmt>());
}

tir::Stmt WithoutPolicies(const tir::Stmt& code) {
  return tir::RewriteUpwards(code,
                             [](const tir::Node& node) -> tir::Node {
                               if (const auto loop = node.As<tir::For>();
                                   loop && (loop->annotations().Has(kPolicyKey) ||
                                            loop->annotations().Has(kEdgesKey))) {
                                 return loop->WithAnnotations(
                                     loop->annotations().Without(kPolicyKey).Without(kEdgesKey));
                               }
                               if (const auto block = node.As<tir::Block>();
                                   block && block->annotations().Has(kPolicyKey)) {
                                 return block->WithAnnotations(
                                     block->annotations().Without(kPolicyKey).Without(kAxesKey));
                               }
                               return node;
                             })
      .To<tir::Stmt>();
}

const char* PolicyName(core::Policy policy) { return kNames.at(static_cast<size_t>(policy)); }

}  // namespace padsched
