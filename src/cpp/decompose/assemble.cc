#include "decompose/assemble.h"

#include <algorithm>
#include <array>

#include "analysis/overlap.h"
#include "decompose/pieces.h"
#include "lift/refusal.h"
#include "tir/schedule.h"
#include "workarounds/allocations.h"

namespace padsched {
namespace {

using Guard = Confinement::Guard;
using Loops = Confinement::Loops;
using Starts = Confinement::Starts;

// From the most ordinary pieces to the least.
constexpr std::array<Confinement, 7> kConfinements{{
    {Guard::kPlain, Loops::kShrunk},
    {Guard::kHiddenOnEdges, Loops::kShrunk},
    {Guard::kHidden, Loops::kShrunk},
    {Guard::kHidden, Loops::kWhole},
    {Guard::kBesidePredicate, Loops::kNarrowed},
    {Guard::kNamed, Loops::kNarrowed},
    {Guard::kNamed, Loops::kWhole, Starts::kZeroIfConstant},
}};

DecomposedFunction Assemble(const BlockAnalysis& analysis, const Decomposition& plan,
                            Confinement confinement) {
  std::vector<std::pair<tir::Block, tir::Block>> kept;
  std::vector<std::string> edge_names;
  std::vector<tir::Stmt> nests;
  for (const Decomposition::Piece& piece : plan.pieces) {
    const PieceNest built = BuildPiece(analysis, plan, piece, confinement);
    nests.push_back(built.nest);
    if (piece.region.IsInterior()) {
      kept.emplace_back(analysis.site.block(), built.block);
    } else {
      edge_names.push_back(piece.name);
    }
  }
  // Rebuilds the path from the old nest up to the root block, which is its second entry.
  const std::vector<tir::Stmt>& path = analysis.site.path;
  tir::Node replacement = tir::Seq::Make(nests);
  for (size_t child = path.size() - 1 - plan.own_loops.size(); child > 1; --child) {
    const tir::Stmt& parent = path[child - 1];
    replacement = tir::Rebuild(parent, [&](const tir::Node& node) {
      return node.SameAs(path[child]) ? replacement : node;
    });
    if (const auto block = parent.As<tir::Block>())
      kept.emplace_back(*block, replacement.To<tir::Block>());
  }
  return {replacement.To<tir::Block>(), kept, edge_names};
}

// The function as lowering sizes its buffers, if that depends on this block.
std::optional<tir::Function> PlannedIfAffected(const BlockAnalysis& analysis) {
  const auto is_param = [&analysis](const tir::Buffer& buffer) {
    return IsArgument(buffer, analysis.site.function);
  };
  const auto& buffers = analysis.survey.buffers;
  if (std::all_of(buffers.begin(), buffers.end(), is_param)) return std::nullopt;
  return TryToPlan(analysis.site.function);  // A schedule half way to its goal may not lower yet.
}

}  // namespace

bool IsUnderSymbolicTile(const BlockAnalysis& analysis) {
  const auto is_symbolic = [](const core::Iterator& axis) {
    return !axis.range.Extent().AsConstant();
  };
  return analysis.site.OwnLoopCount() < analysis.site.Loops().size() &&
         std::any_of(analysis.axes.begin(), analysis.axes.end(), is_symbolic);
}

DecomposedFunction AssemblePieces(const BlockAnalysis& analysis, const Decomposition& plan,
                                  bool prefers_named) {
  const tir::Function& function = analysis.site.function;
  const auto before = PlannedIfAffected(analysis);
  std::string obstacle;
  std::vector<Confinement> confinements;
  for (const bool comes_first : {true, false}) {
    std::copy_if(kConfinements.begin(), kConfinements.end(), std::back_inserter(confinements),
                 [&](const Confinement& c) {
                   return (before && prefers_named && c.guard == Guard::kNamed) == comes_first;
                 });
  }
  for (const Confinement confinement : confinements) {
    DecomposedFunction result = Assemble(analysis, plan, confinement);
    const tir::Function after =
        function.WithBody(function.body().To<tir::Realize>().WithBlock(result.root));
    try {
      // TVM's analyses throw on some forms of tiled loops, and must not do so half way through.
      if (before || !IsUnscheduled(analysis)) tir::CheckSchedulable(after);
      const auto grown =
          before ? FindGrownBuffer(*before, tir::PlanAllocations(after)) : std::nullopt;
      if (!grown) return result;
      obstacle = *grown;
    } catch (const tir::TvmError& error) {
      obstacle = "TVM cannot analyse its pieces (" + error.message() + ")";
    }
  }
  throw Refusal(obstacle + ". `padsched.partition` cuts loops after buffers are sized");
}

}  // namespace padsched
