#include "tir/walk.h"

#include <algorithm>
#include <unordered_set>

namespace padsched::tir {
namespace {

void FindBlocks(const Stmt& stmt, std::vector<Stmt>& path, std::vector<std::vector<Stmt>>& paths) {
  path.push_back(stmt);
  if (stmt.kind() == Kind::kRealize) paths.push_back(path);
  if (const auto block = stmt.As<Block>()) {
    FindBlocks(block->body(), path, paths);  // A schedule does not see into `init`.
  } else if (const auto loop = stmt.As<For>()) {
    FindBlocks(loop->body(), path, paths);
  } else if (stmt.kind() != Kind::kStore) {
    ForEachChild(stmt, [&](const Node& child) {
      if (!IsExpr(child)) FindBlocks(child.To<Stmt>(), path, paths);
    });
  }
  path.pop_back();
}

TreeSize Measure(const Node& node, int64_t level, const TreeSize& limit,
                 std::unordered_map<const void*, TreeSize>& known) {
  if (level > limit.depth) return {1, 1};
  if (const auto found = known.find(node.id()); found != known.end()) return found->second;
  TreeSize size{1, 1};
  ForEachChild(node, [&](const Node& child) {
    const TreeSize part = Measure(child, level + 1, limit, known);
    size.depth = std::max(size.depth, part.depth + 1);
    size.nodes = std::min(size.nodes + part.nodes, limit.nodes + 1);
  });
  known[node.id()] = size;
  return size;
}

}  // namespace

// Iterative, as it also runs over code whose depth nobody has checked.
void Walk(const Node& root, const std::function<bool(const Node&)>& visit) {
  std::unordered_set<const void*> seen;
  std::vector<Node> pending{root};
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (!seen.insert(node.id()).second || !visit(node)) continue;
    const auto first_child = static_cast<std::ptrdiff_t>(pending.size());
    ForEachChild(node, [&pending](const Node& child) { pending.push_back(child); });
    std::reverse(pending.begin() + first_child, pending.end());
  }
}

std::vector<For> LoopsUnder(const Stmt& root) {
  std::vector<For> loops;
  Walk(root, [&loops](const Node& node) {
    if (const auto loop = node.As<For>()) loops.push_back(*loop);
    return !IsExpr(node);
  });
  return loops;
}

bool Mentions(const Node& root, const Node& wanted) {
  bool found = false;
  Walk(root, [&](const Node& node) {
    found |= node.SameAs(wanted);
    return !found;
  });
  return found;
}

Stmt WrapInLoops(const std::vector<For>& loops, Stmt body) {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) body = loop->WithBody(body);
  return body;
}

std::vector<Stmt> StatementsOf(const Stmt& stmt) {
  const auto seq = stmt.As<Seq>();
  return seq ? seq->statements() : std::vector<Stmt>{stmt};
}

Node Rebuild(const Node& node, const std::function<Node(const Node&)>& transform) {
  const auto seq = node.As<Seq>();
  if (!seq) return MapChildren(node, transform);
  bool changed = false;
  std::vector<Stmt> statements;
  for (const Stmt& statement : seq->statements()) {
    statements.push_back(transform(statement).To<Stmt>());
    changed |= !statements.back().SameAs(statement);
  }
  return changed ? Seq::Make(statements) : node;
}

Node RewriteUpwards(const Node& root, const std::function<Node(const Node&)>& transform) {
  Replacements done;
  const std::function<Node(const Node&)> rewrite = [&](const Node& node) {
    if (const auto found = done.find(node.id()); found != done.end()) return found->second;
    return done.emplace(node.id(), transform(Rebuild(node, rewrite))).first->second;
  };
  return rewrite(root);
}

Node ReplaceNodes(const Node& root, const Replacements& replacements) {
  Replacements done = replacements;
  const std::function<Node(const Node&)> rewrite = [&](const Node& node) {
    if (const auto found = done.find(node.id()); found != done.end()) return found->second;
    return done.emplace(node.id(), Rebuild(node, rewrite)).first->second;
  };
  return rewrite(root);
}

std::vector<Var> DefinitionsUnder(const Node& root) {
  std::vector<Var> defined;
  Walk(root, [&defined](const Node& node) {
    for (const Var& var : DefinitionsIn(node)) defined.push_back(var);
    return true;
  });
  return defined;
}

Stmt Duplicate(const Stmt& stmt) {
  Replacements fresh;
  const auto renew = [&fresh](const Node& size) { return ReplaceNodes(size, fresh); };
  for (const Var& var : DefinitionsUnder(stmt)) fresh.emplace(var.id(), var.Fresh(renew));
  return Replace(stmt, fresh);
}

Stmt WithZeroBasedLoops(const Stmt& stmt) {
  return RewriteUpwards(
             stmt,
             [](const Node& node) -> Node {
               const auto loop = node.As<For>();
               if (!loop || loop->min().IsFalse() || !loop->HasUnitStep()) return node;
               const Var var = loop->var();
               const Stmt body = Replace(
                   loop->body(),
                   {{var.id(), Binary::Make(Kind::kAdd, var, Cast(var.dtype(), loop->min()))}});
               return loop->WithRange(IntConstant(var.dtype(), 0), loop->extent()).WithBody(body);
             })
      .To<Stmt>();
}

std::vector<std::vector<Stmt>> BlockPaths(const Stmt& root) {
  std::vector<Stmt> path;
  std::vector<std::vector<Stmt>> paths;
  FindBlocks(root, path, paths);
  return paths;
}

TreeSize MeasureTree(const Node& root, const TreeSize& limit) {
  std::unordered_map<const void*, TreeSize> known;
  return Measure(root, 0, limit, known);
}

}  // namespace padsched::tir
