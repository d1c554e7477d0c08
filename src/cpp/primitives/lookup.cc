#include "primitives/lookup.h"

#include "analysis/block_analysis.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

std::vector<FoundBlock> AllBlocks(const tir::Schedule& schedule) {
  std::vector<FoundBlock> blocks;
  for (const auto& [name, function] : schedule.Functions()) {
    for (const BlockSite& site : BlocksOf(function))
      blocks.push_back({name, function, site.block()});
  }
  return blocks;
}

FoundBlock FindNamed(const tir::Schedule& schedule, const std::string& name) {
  const auto current = schedule.FunctionWorkedOn();
  std::vector<std::string> names;
  std::vector<FoundBlock> anywhere;
  std::vector<FoundBlock> in_current;
  for (const FoundBlock& found : AllBlocks(schedule)) {
    names.push_back(found.block.name());
    if (names.back() != name) continue;
    anywhere.push_back(found);
    if (found.function_name == current) in_current.push_back(found);
  }
  const std::vector<FoundBlock>& matches = in_current.empty() ? anywhere : in_current;
  if (matches.empty())
    throw Refusal("no block is named " + Quoted(name) + ". Blocks: " + Listed(names));
  if (matches.size() == 1) return matches[0];
  std::vector<std::string> places;
  for (const FoundBlock& found : matches) places.push_back(found.function_name);
  throw Refusal(std::to_string(matches.size()) + " blocks are named " + Quoted(name) + ", in " +
                Listed(places) + ". Call `sch.work_on` first, or pass a handle");
}

}  // namespace

tir::Stmt StatementOf(const tir::Schedule& schedule, const tir::Handle& handle) {
  if (const auto statement = schedule.Get(handle)) return *statement;
  const std::string kind = handle.IsLoop() ? "loop" : "block";
  throw Refusal("the " + kind + " handle is of another schedule, or an earlier primitive " +
                "removed its " + kind);
}

FoundBlock FindBlock(const tir::Schedule& schedule, const HandleOrName& block) {
  if (const auto* name = std::get_if<std::string>(&block)) return FindNamed(schedule, *name);
  const tir::Stmt wanted = StatementOf(schedule, std::get<tir::Handle>(block));
  for (const FoundBlock& found : AllBlocks(schedule)) {
    if (found.block.SameAs(wanted)) return found;
  }
  throw Refusal("the handle is of no block in this schedule");
}

tir::Handle HandleOf(const tir::Schedule& schedule, const HandleOrName& block,
                     const FoundBlock& found) {
  if (const auto* handle = std::get_if<tir::Handle>(&block)) return *handle;
  return schedule.GetBlock(found.block.name(), found.function_name);
}

int64_t DepthOf(const tir::For& loop, const FoundBlock& found) {
  std::vector<std::string> names;
  for (const tir::For& candidate : SiteOf(found.function, found.block).Loops()) {
    if (candidate.SameAs(loop)) return static_cast<int64_t>(names.size());
    names.push_back(candidate.var().name());
  }
  throw Refusal("loop " + Quoted(loop.var().name()) +
                " is not one of its loops. Its loops: " + Listed(names));
}

std::string Listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + Quoted(name);
  return list.empty() ? "none" : list;
}

}  // namespace padsched
