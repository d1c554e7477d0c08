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

using Guard = PieceForm::Guard;
using Loops = PieceForm::Loops;
using Starts = PieceForm::Starts;

// From the most ordinary pieces to the least.
constexpr std::array<PieceForm, 7> kPieceForms{{
    {Guard::kPlain, Loops::kShrunk},
    {Guard::kHiddenOnEdges, Loops::kShrunk},
    {Guard::kHidden, Loops::kShrunk},
    {Guard::kHidden, Loops::kWhole},
    {Guard::kBesidePredicate, Loops::kNarrowed},
    {Guard::kNamed, Loops::kNarrowed},
    {Guard::kNamed, Loops::kWhole, Starts::kZeroIfConstant},
}};

// Whether the block is computed tile by tile, and has an axis of symbolic size.
bool IsUnderSymbolicTile(const BlockAnalysis& analysis) {
  const auto is_symbolic = [](const core::Iterator& axis) {
    return !axis.range.Extent().AsConstant();
  };
  return analysis.site.OwnLoopCount() < analysis.site.Loops().size() &&
         std::any_of(analysis.axes.begin(), analysis.axes.end(), is_symbolic);
}

// The pieces run after `prologue`.
DecomposedFunction Assemble(const BlockAnalysis& analysis, const Decomposition& plan,
                            PieceForm form, const tir::Stmt& prologue = tir::NoOp()) {
  std::vector<std::pair<tir::Block, tir::Block>> kept;
  std::vector<std::string> edge_names;
  std::vector<tir::Stmt> nests{prologue};
  PieceTraits traits{IsUnderSymbolicTile(analysis), plan.keeps_order,
                     analysis.interior.HasPhases() || analysis.has_restated_coordinates};
  for (const Decomposition::Piece& piece : plan.pieces) {
    const PieceNest built = BuildPiece(analysis, plan, piece, form);
    nests.push_back(built.nest);
    traits.needs_predicate |= built.needs_predicate;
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
  return {replacement.To<tir::Block>(), kept, edge_names, traits};
}

// Those that the block touches, and that lowering sizes.
std::vector<tir::Buffer> InnerBuffers(const BlockAnalysis& analysis) {
  std::vector<tir::Buffer> inner;
  for (const tir::Buffer& buffer : analysis.survey.buffers) {
    if (!IsArgument(buffer, analysis.site.function) && !tir::Contains(inner, buffer))
      inner.push_back(buffer);
  }
  return inner;
}

tir::Function FunctionOf(const BlockAnalysis& analysis, const DecomposedFunction& pieces) {
  const tir::Function& function = analysis.site.function;
  return function.WithBody(function.body().To<tir::Realize>().WithBlock(pieces.root));
}

// For a function that does not lower uncut. With int32 sizes, TVM's bound on a tile overflows where
// with int64 ones it would keep the buffer whole. Any other schedule is half way to its goal.
DecomposedFunction MadeToLower(const BlockAnalysis& analysis, const Decomposition& plan,
                               PieceForm form, const DecomposedFunction& pieces) {
  if (HasSafeSizes(FunctionOf(analysis, pieces))) return pieces;
  std::vector<tir::Stmt> pins;
  for (const tir::Buffer& buffer : InnerBuffers(analysis)) {
    if (!buffer.HasFixedShape()) pins.push_back(KeepWhole(buffer));
  }
  DecomposedFunction pinned = Assemble(analysis, plan, form, tir::Seq::Make(pins));
  return HasSafeSizes(FunctionOf(analysis, pinned)) ? pinned : pieces;
}

// Nothing if the sizes in `planned` are defined already.
std::optional<DecomposedFunction> WithDefinedSizes(const BlockAnalysis& analysis,
                                                   const Decomposition& plan, PieceForm form,
                                                   const tir::Function& planned) {
  const std::set<std::string> undefined = BuffersOfUndefinedSize(planned);
  std::vector<tir::Stmt> pins;
  for (const tir::Buffer& buffer : InnerBuffers(analysis)) {
    if (undefined.count(buffer.name()) != 0) pins.push_back(KeepWhole(buffer));
  }
  if (pins.empty()) return std::nullopt;
  return Assemble(analysis, plan, form, tir::Seq::Make(pins));
}

}  // namespace

DecomposedFunction AssemblePieces(const BlockAnalysis& analysis, const Decomposition& plan) {
  const bool affects_sizes = !InnerBuffers(analysis).empty();
  const auto before = affects_sizes ? TryToPlan(analysis.site.function) : std::nullopt;
  const bool prefers_named =
      before && plan.rules.prefers_named_guards && IsUnderSymbolicTile(analysis);
  std::string obstacle;
  std::vector<PieceForm> forms;
  for (const bool comes_first : {true, false}) {
    std::copy_if(kPieceForms.begin(), kPieceForms.end(), std::back_inserter(forms),
                 [&](const PieceForm& form) {
                   return (prefers_named && form.guard == Guard::kNamed) == comes_first;
                 });
  }
  for (const PieceForm form : forms) {
    DecomposedFunction result = Assemble(analysis, plan, form);
    const tir::Function after = FunctionOf(analysis, result);
    try {
      // TVM's analyses throw on some forms of tiled loops, and must not do so half way through.
      if (before || !IsUnscheduled(analysis)) tir::CheckSchedulable(after);
      if (!before) return affects_sizes ? MadeToLower(analysis, plan, form, result) : result;
      const tir::Function planned = tir::PlanAllocations(after);
      const auto grown = FindGrownBuffer(*before, planned);
      if (!grown) return WithDefinedSizes(analysis, plan, form, planned).value_or(result);
      obstacle = *grown;
    } catch (const tir::TvmError& error) {
      obstacle = "TVM cannot analyse its pieces (" + error.message() + ")";
    }
  }
  throw Refusal(obstacle + ". `padsched.partition` cuts loops after buffers are sized");
}

}  // namespace padsched
