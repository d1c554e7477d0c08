#include "lift/directives.h"

#include <algorithm>
#include <array>

#include "lift/refusal.h"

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
  const std::string name = block.name();
  const std::string suffix = "_init";
  const auto codes = block.annotations().Integers(kPolicyKey);
  const bool is_init =
      name.size() > suffix.size() && name.substr(name.size() - suffix.size()) == suffix;
  return (is_tuned || is_init) && codes && codes->size() != block.iterators().size();
}

}  // namespace

std::optional<core::Policy> PolicyOf(const tir::For& loop,
                                     const std::optional<tir::Realize>& realize, bool is_tuned) {
  if (loop.annotations().Has(kPolicyKey)) {
    return Decode(loop.annotations(), 1, "loop " + Quoted(loop.var().name()))[0];
  }
  if (!realize || !realize->block().annotations().Has(kPolicyKey)) return std::nullopt;
  if (HasInheritedList(realize->block(), is_tuned)) return std::nullopt;
  const std::vector<tir::Expr> bindings = realize->bindings();
  const std::vector<core::Policy> policies = Decode(realize->block().annotations(), bindings.size(),
                                                    "block " + Quoted(realize->block().name()));
  std::optional<core::Policy> policy;
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (!tir::Mentions(bindings[i], loop.var()) || policy == core::Policy::kNever) continue;
    if (policy && policies[i] == core::Policy::kAuto) continue;
    policy = policies[i] == core::Policy::kAlways ? core::Policy::kWherePossible : policies[i];
  }
  return policy;
}

tir::Function MovePoliciesToLoops(const tir::Function& function) {
  const auto root = function.body().As<tir::Realize>();
  const bool is_tuned = root && root->block().annotations().Has(kTunedKey);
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
  return tir::RewriteUpwards(
             code,
             [](const tir::Node& node) -> tir::Node {
               if (const auto loop = node.As<tir::For>();
                   loop && loop->annotations().Has(kPolicyKey)) {
                 return loop->WithAnnotations(loop->annotations().Without(kPolicyKey));
               }
               if (const auto block = node.As<tir::Block>();
                   block && block->annotations().Has(kPolicyKey)) {
                 return block->WithAnnotations(block->annotations().Without(kPolicyKey));
               }
               return node;
             })
      .To<tir::Stmt>();
}

const char* PolicyName(core::Policy policy) { return kNames.at(static_cast<size_t>(policy)); }

}  // namespace padsched
