// Walks over whole trees: search, substitute, replace and copy.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "tir/stmt.h"

namespace padsched::tir {

// Visits each distinct node once, parents first, and its children if `visit` returns true.
void Walk(const Node& root, const std::function<bool(const Node&)>& visit);

template <typename View>
std::vector<View> Collect(const Node& root) {
  std::vector<View> found;
  Walk(root, [&found](const Node& node) {
    if (auto view = node.As<View>()) found.push_back(std::move(*view));
    return true;
  });
  return found;
}

// Each loop within `root`, parents first. Unlike Collect, it does not walk expressions.
std::vector<For> LoopsUnder(const Stmt& root);

bool Mentions(const Node& root, const Node& wanted);

template <typename View>
bool Contains(const std::vector<View>& nodes, const Node& wanted) {
  return std::any_of(nodes.begin(), nodes.end(),
                     [&wanted](const Node& node) { return node.SameAs(wanted); });
}

// `body` in `loops`, outermost first, in the place of their own.
Stmt WrapInLoops(const std::vector<For>& loops, Stmt body);

// Those of a sequence, or else `stmt` alone.
std::vector<Stmt> StatementsOf(const Stmt& stmt);

// MapChildren, keeping sequences flat.
Node Rebuild(const Node& node, const std::function<Node(const Node&)>& transform);

// Applies `transform` to each distinct node, children first.
Node RewriteUpwards(const Node& root, const std::function<Node(const Node&)>& transform);

// What to put in the place of each node, by the node's id.
using Replacements = std::unordered_map<const void*, Node>;
Node ReplaceNodes(const Node& root, const Replacements& replacements);

template <typename View>
View Replace(const View& root, const Replacements& replacements) {
  return ReplaceNodes(root, replacements).template To<View>();
}

// The variables and buffers that are defined within `root`, outermost first.
std::vector<Var> DefinitionsUnder(const Node& root);

// A copy that defines variables and buffers of its own, so that it can stand beside the original.
Stmt Duplicate(const Stmt& stmt);

// Shifts each loop to start at zero. TVM's CanonicalizeLoop would, but it forgets to shift the
// bounds of inner loops that do not start at zero either.
Stmt WithZeroBasedLoops(const Stmt& stmt);

// Each block under `root` with the statements that lead to it, `root` first and its realize last.
std::vector<std::vector<Stmt>> BlockPaths(const Stmt& root);

struct TreeSize {
  int64_t depth = 0;
  int64_t nodes = 0;  // With a shared subtree counted each time that it is used.
};

// Stops counting soon after it passes `limit`.
TreeSize MeasureTree(const Node& root, const TreeSize& limit);

}  // namespace padsched::tir
