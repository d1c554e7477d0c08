#include "transform/sections.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tir/walk.h"

namespace padsched {
namespace {

constexpr size_t kShortest = 16;
constexpr size_t kLongest = 3 * kShortest;

// A pad is best kept with its consumer, which it may be folded into.
bool OnlyMoves(const tir::Stmt& nest) {
  const std::vector<tir::Store> stores = tir::Collect<tir::Store>(nest);
  return std::all_of(stores.begin(), stores.end(), [](const tir::Store& store) {
    return tir::Load::Matches(store.value()) || tir::Choice::Matches(store.value());
  });
}

// Only a lone statement in it may mention the time, as one that adds a source at a point does. A
// nest that does so is a tile of someone's schedule.
bool IsTimeLoop(const tir::Stmt& stmt) {
  const auto loop = stmt.As<tir::For>();
  if (!loop || loop->loop_kind() != tir::LoopKind::kSerial || !loop->annotations().empty())
    return false;
  const std::vector<tir::Stmt> step = tir::StatementsOf(loop->body());
  const auto is_timeless = [&loop](const tir::Stmt& part) {
    return tir::For::Matches(part) ? !tir::Mentions(part, loop->var())
                                   : tir::Realize::Matches(part);
  };
  return step.size() > 1 && std::all_of(step.begin(), step.end(), is_timeless);
}

// Each is a time loop, or a sequence of other statements.
std::vector<tir::Stmt> GroupIntoSections(const std::vector<tir::Stmt>& nests) {
  std::vector<tir::Stmt> bodies;
  std::vector<tir::Stmt> taken;
  for (auto nest = nests.begin(); nest != nests.end(); ++nest) {
    taken.push_back(*nest);
    const bool is_full = taken.size() >= (OnlyMoves(*nest) ? kLongest : kShortest);
    if (nest + 1 == nests.end() || is_full || IsTimeLoop(*nest) || IsTimeLoop(nest[1])) {
      bodies.push_back(tir::Seq::Make(taken));
      taken.clear();
    }
  }
  return bodies;
}

// Whether a time step may read what an earlier one left in `buffer`.
bool OutlastsStep(const tir::Buffer& buffer, const tir::For& loop) {
  const auto in_it = [&buffer](const auto& accesses) {
    return std::any_of(accesses.begin(), accesses.end(),
                       [&buffer](const auto& access) { return access.buffer().SameAs(buffer); });
  };
  int writers = 0;
  for (const tir::Stmt& part : tir::StatementsOf(loop.body())) {
    if (writers == 0 && in_it(tir::Collect<tir::Load>(part))) return true;
    if (!in_it(tir::Collect<tir::Store>(part))) continue;
    if (++writers > 1 || tir::Mentions(part, loop.var())) return true;
  }
  return writers == 0;
}

tir::Function WithRoot(const tir::Function& function, const tir::Stmt& body,
                       const std::vector<tir::Buffer>& allocations) {
  const auto root = function.body().To<tir::Realize>();
  return function.WithBody(
      root.WithBlock(root.block().WithBody(body).WithAllocations(allocations)));
}

}  // namespace

std::vector<Section> SplitIntoSections(const tir::Function& function) {
  const tir::Block root = function.body().To<tir::Realize>().block();
  const std::vector<tir::Stmt> nests = tir::StatementsOf(root.body());
  const bool is_long = nests.size() > kLongest;
  const auto defines_nothing = [](const tir::Stmt& nest) {
    return tir::For::Matches(nest) || tir::Realize::Matches(nest);
  };
  if (!(is_long || std::any_of(nests.begin(), nests.end(), IsTimeLoop)) ||
      !function.IsAliasFree() || !root.matches().empty() ||
      !std::all_of(nests.begin(), nests.end(), defines_nothing)) {
    return {};
  }
  std::unordered_map<const void*, int> users;
  for (const tir::Buffer& buffer : root.allocations()) users.emplace(buffer.id(), 0);
  const std::vector<tir::Stmt> bodies = GroupIntoSections(nests);
  std::vector<std::vector<tir::Buffer>> own(bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(bodies[i])) {
      const auto count = users.find(buffer.id());
      if (count == users.end()) continue;
      ++count->second;
      own[i].push_back(buffer);
    }
  }
  std::vector<Section> sections;
  for (size_t i = 0; i < bodies.size(); ++i) {
    const auto loop = IsTimeLoop(bodies[i]) ? bodies[i].As<tir::For>() : std::nullopt;
    std::vector<tir::Buffer> shared;
    std::copy_if(own[i].begin(), own[i].end(), std::back_inserter(shared),
                 [&](const tir::Buffer& buffer) {
                   return users.at(buffer.id()) > 1 || (loop && OutlastsStep(buffer, *loop));
                 });
    sections.emplace_back(WithRoot(function, loop ? loop->body() : bodies[i], own[i]), shared);
  }
  return sections;
}

tir::Function JoinSections(const tir::Function& function,
                           const std::vector<tir::Function>& sections) {
  std::vector<tir::Stmt> bodies =
      GroupIntoSections(tir::StatementsOf(function.body().To<tir::Realize>().block().body()));
  std::vector<tir::Buffer> allocations;
  std::unordered_set<const void*> seen;
  for (size_t i = 0; i < bodies.size(); ++i) {
    const tir::Block root = sections.at(i).body().To<tir::Realize>().block();
    bodies[i] =
        IsTimeLoop(bodies[i]) ? bodies[i].To<tir::For>().WithBody(root.body()) : root.body();
    for (const tir::Buffer& buffer : root.allocations()) {
      if (seen.insert(buffer.id()).second) allocations.push_back(buffer);
    }
  }
  return WithRoot(sections.at(0), tir::Seq::Make(bodies), allocations);
}

}  // namespace padsched
