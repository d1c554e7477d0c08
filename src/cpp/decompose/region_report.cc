#include "decompose/region_report.h"

#include <algorithm>

#include "analysis/read_checks.h"
#include "decompose/assemble.h"
#include "decompose/piece_block.h"
#include "lift/gradient_block.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

// The loads of a body, or the value that it stores if it loads nothing.
std::string DescribeSource(const tir::Stmt& body, const core::Substitution& shifts,
                           Translator& translator) {
  const Survey survey = SurveyCode(body, {}, translator);
  std::vector<std::string> sources;
  for (size_t i = 0; i < survey.buffers.size(); ++i) {
    const core::Access& access = survey.nest.accesses[i];
    const auto is_written = [&access](const core::Access& other) {
      return other.is_store && other.buffer == access.buffer;
    };
    if (std::any_of(survey.nest.accesses.begin(), survey.nest.accesses.end(), is_written)) continue;
    std::string text;
    for (const auto& index : access.indices) {
      text += (text.empty() ? "" : ", ") +
              (index ? translator.Format(core::Substitute(*index, shifts)) : "?");
    }
    text = survey.buffers[i].name() + "[" + text + "]";
    if (!access.guard.IsTrue())
      text += " if " + translator.Format(core::Substitute(access.guard, shifts));
    if (std::find(sources.begin(), sources.end(), text) == sources.end()) sources.push_back(text);
  }
  if (sources.empty()) {
    const std::vector<tir::Store> stores = tir::Collect<tir::Store>(body);
    if (stores.empty()) return "nothing is stored";
    const tir::Expr value = stores[0].value();
    return value.As<tir::Var>() ? value.To<tir::Var>().name() : value.Script();
  }
  constexpr size_t kMostShown = 2;
  std::string text = sources[0];
  for (size_t i = 1; i < std::min(sources.size(), kMostShown); ++i) text += "; " + sources[i];
  if (sources.size() > kMostShown)
    text += "; " + std::to_string(sources.size() - kMostShown) + " more";
  return text;
}

// Where a piece starts along `axis`: what its store adds to that iterator.
core::Expr StartOf(const BlockAnalysis& piece, const core::Iterator& axis) {
  for (const core::Access& access : piece.survey.nest.accesses) {
    for (const auto& index : access.indices) {
      const core::Expr start = index.value_or(0) - axis.Value();
      const auto moves = [&start](const core::Iterator& any) {
        return start.DependsOn(any.symbol);
      };
      if (access.is_store && std::none_of(piece.axes.begin(), piece.axes.end(), moves))
        return start;
    }
  }
  return 0;
}

void AddRegion(BlockReport& report, const BlockAnalysis& analysis, const std::string& name,
               const core::Region& region) {
  Translator& translator = *analysis.translator;
  std::vector<core::Interval> box;
  box.reserve(analysis.axes.size());
  core::Substitution shifts;
  for (const core::Iterator& axis : analysis.axes) {
    const core::Expr start = report.is_decomposed ? StartOf(analysis, axis) : 0;
    box.push_back({axis.range.begin + start, axis.range.end + start});
    shifts[axis.symbol] = axis.Value() - start;
  }
  for (const core::Region::Slice& slice : region.slices) box[slice.axis] = slice.part.range;
  RegionReport entry{name, name == report.name,
                     {},   {},
                     1,    DescribeSource(BodyIn(analysis, region), shifts, translator)};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (!analysis.site.block().iterators()[axis].IsSpatial()) continue;
    const core::Interval& range = box[axis];
    entry.ranges.push_back(translator.Format(range.begin) + ":" + translator.Format(range.end));
    entry.box.push_back(
        {analysis.interior.Sample(range.begin), analysis.interior.Sample(range.end)});
    entry.share *=
        static_cast<double>(std::max<int64_t>(analysis.interior.Sample(range.Extent()), 0));
    report.is_static &= range.begin.AsConstant() && range.end.AsConstant();
  }
  report.regions.push_back(std::move(entry));
}

// Returns nothing for a block that has no boundary logic and that nobody asked about.
std::optional<BlockReport> ReportBlock(const BlockSite& site, const std::vector<BlockSite>& pieces,
                                       bool was_asked_for) {
  BlockReport report;
  report.name = site.block().name();
  for (const tir::IterVar& iterator : site.block().iterators()) {
    if (iterator.IsSpatial()) report.axes.push_back(iterator.var().name());
  }
  report.is_decomposed = pieces.size() > 1;
  Translator translator;
  try {
    if (report.is_decomposed) {
      for (const BlockSite& piece : pieces)
        AddRegion(report, {piece, translator}, piece.block().name(), {});
      return report;
    }
    if (!was_asked_for && site.block().iterators().empty()) return std::nullopt;
    const BlockAnalysis analysis(site, translator);
    RefuseStrayReads(analysis);
    if (!was_asked_for && !analysis.HasBoundary()) return std::nullopt;
    const Decomposition plan = PlanDecomposition(analysis, std::nullopt);
    AssemblePieces(analysis, plan);  // Only for its refusals.
    for (const Decomposition::Piece& piece : plan.pieces)
      AddRegion(report, analysis, piece.name, piece.region);
    report.notes = plan.notes;
  } catch (const Refusal& refusal) {
    report.refusal = refusal.what();
  }
  return report;
}

}  // namespace

std::vector<BlockReport> ReportRegions(const tir::Function& function,
                                       const std::optional<std::string>& name) {
  const std::vector<BlockSite> sites = BlocksOf(UnwrapGradients(function));
  // Edges are reported with the block that they were cut from.
  const auto origin_of = [&sites](const BlockSite& site) {
    const auto origin = EdgeOrigin(site.block().name());
    const auto is_origin = [&origin](const BlockSite& other) {
      return other.block().name() == origin;
    };
    return origin && std::any_of(sites.begin(), sites.end(), is_origin) ? *origin
                                                                        : site.block().name();
  };
  std::vector<std::string> origins(sites.size());
  std::transform(sites.begin(), sites.end(), origins.begin(), origin_of);
  std::vector<BlockReport> reports;
  for (size_t i = 0; i < sites.size(); ++i) {
    const std::string own_name = sites[i].block().name();
    if (name ? own_name != *name : own_name != origins[i]) continue;
    std::vector<BlockSite> pieces;
    for (size_t other = 0; other < sites.size(); ++other) {
      const bool is_edge = origins[other] == own_name && sites[other].block().name() != own_name;
      if (other == i || is_edge) pieces.push_back(sites[other]);
    }
    auto report = ReportBlock(sites[i], pieces, name.has_value());
    if (!report) continue;
    double elements = 0;
    for (const RegionReport& region : report->regions) elements += region.share;
    for (RegionReport& region : report->regions) region.share /= std::max(elements, 1.0);
    reports.push_back(std::move(*report));
  }
  return reports;
}

}  // namespace padsched
