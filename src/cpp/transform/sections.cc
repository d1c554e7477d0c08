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

std::vector<tir::Stmt> GroupIntoSections(const std::vector<tir::Stmt>& nests) {
  std::vector<tir::Stmt> bodies;
  std::vector<tir::Stmt> taken;
  for (const tir::Stmt& nest : nests) {
    taken.push_back(nest);
    if (&nest == &nests.back() || taken.size() >= (OnlyMoves(nest) ? kLongest : kShortest)) {
      bodies.push_back(tir::Seq::Make(taken));
      taken.clear();
    }
  }
  return bodies;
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
  if (nests.size() <= kLongest || !function.IsAliasFree() || !root.matches().empty() ||
      !std::all_of(nests.begin(), nests.end(), tir::For::Matches)) {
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
    std::vector<tir::Buffer> shared;
    std::copy_if(own[i].begin(), own[i].end(), std::back_inserter(shared),
                 [&users](const tir::Buffer& buffer) { return users.at(buffer.id()) > 1; });
    sections.emplace_back(WithRoot(function, bodies[i], own[i]), shared);
  }
  return sections;
}

tir::Function JoinSections(const std::vector<tir::Function>& sections) {
  std::vector<tir::Stmt> bodies;
  std::vector<tir::Buffer> allocations;
  std::unordered_set<const void*> seen;
  for (const tir::Function& section : sections) {
    const tir::Block root = section.body().To<tir::Realize>().block();
    bodies.push_back(root.body());
    for (const tir::Buffer& buffer : root.allocations()) {
      if (seen.insert(buffer.id()).second) allocations.push_back(buffer);
    }
  }
  return WithRoot(sections.at(0), tir::Seq::Make(bodies), allocations);
}

}  // namespace padsched
