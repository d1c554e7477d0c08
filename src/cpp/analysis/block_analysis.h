// Everything that padsched learns of one block: where it sits, and where its boundaries lie.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"
#include "core/policy.h"
#include "lift/survey.h"
#include "lift/translator.h"

namespace padsched {

// A block and the statements that lead to it, from the function's body down to its realize.
struct BlockSite {
  tir::Function function;
  std::vector<tir::Stmt> path;

  tir::Realize realize() const { return path.back().To<tir::Realize>(); }
  tir::Block block() const { return realize().block(); }
  // The loops between the block and its scope, outermost first.
  std::vector<tir::For> Loops() const;
  // How many of those, from the innermost, form a perfect nest around this block alone.
  size_t OwnLoopCount() const;
};

std::vector<BlockSite> BlocksOf(const tir::Function& function);
// Refuses a block that is not the function's.
BlockSite SiteOf(const tir::Function& function, const tir::Block& block);

// Of a block's iterators (its axes), in terms of sizes and of the iterators of enclosing blocks.
struct BlockAnalysis {
  // Refuses a block whose iterators are no plain integer ranges. Without `sees_periods`, it knows
  // no phases, coordinates of a resize or pieces of a roll.
  BlockAnalysis(BlockSite block_site, Translator& block_translator, bool sees_periods = true);

  bool HasBoundary() const;
  // Whether a boundary lies in what it loads, and not only in the values that it computes.
  bool IsPad() const;
  // That every axis is within its domain.
  core::Cond InDomain() const;

  BlockSite site;
  Translator* translator;
  core::Facts facts;  // What holds wherever the block is placed.
  core::Nest around;  // The iterators of enclosing blocks.
  std::vector<core::Iterator> axes;
  core::Cond loop_facts;  // What the enclosing loops and branches add,
  core::Cond placement;   // and what the bindings and the predicate add to that.
  bool has_restated_coordinates = false;
  // With the logic that the domains decide already gone. It may hold sums: see sum_loops.h.
  tir::Stmt body;
  Survey survey;
  core::Interior interior;
  std::vector<std::optional<core::Cut>> cuts;  // One for each axis.

 private:
  tir::Stmt ReadSurroundings(bool sees_periods);
  core::Nest Iterators() const;
};

// Whether the block has a loop nest to itself at the top of its function, with one loop for each
// iterator, as TE creates it.
bool IsUnscheduled(const BlockAnalysis& analysis);
// These two are for such a block, of one store.
std::optional<core::Policy> PolicyOfAxis(const BlockAnalysis& analysis, size_t axis);
bool StoresAtOwnIterators(const BlockAnalysis& analysis);

}  // namespace padsched
