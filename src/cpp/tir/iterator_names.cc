#include "tir/iterator_names.h"

#include <tvm/ffi/container/map.h>

#include <algorithm>
#include <string_view>

namespace padsched::tir {
namespace {

constexpr std::string_view kInner = "_i";
constexpr std::string_view kOuter = "_o";
constexpr std::string_view kInit = "_init";

std::optional<std::string> Without(const std::string& name, std::string_view suffix) {
  if (name.size() <= suffix.size()) return std::nullopt;
  const size_t length = name.size() - suffix.size();
  if (name.compare(length, suffix.size(), suffix) != 0) return std::nullopt;
  return name.substr(0, length);
}

// `transform_block_layout` calls its iterators v0, v1 and so on, whatever they stand for.
bool AreNumbered(const Names& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != "v" + std::to_string(i)) return false;
  }
  return true;
}

// Empties the name that it finds, so that iterators of one name pair up in order.
std::optional<size_t> TakeOrigin(const std::string& name, Names& unclaimed) {
  if (const auto same = std::find(unclaimed.begin(), unclaimed.end(), name);
      same != unclaimed.end()) {
    same->clear();
    return same - unclaimed.begin();
  }
  for (const std::string_view suffix : {kInner, kOuter, kInit}) {
    if (const auto stem = Without(name, suffix)) return TakeOrigin(*stem, unclaimed);
  }
  return std::nullopt;
}

}  // namespace

Names IteratorNames(const Block& block) {
  Names names;
  for (const IterVar& iterator : block.iterators()) names.push_back(iterator.var().name());
  return names;
}

std::optional<Names> NamesUnder(const Annotations& annotations, const std::string& key) {
  const auto entries = ffi::Any(annotations.object()).cast<ffi::Map<ffi::String, ffi::Any>>();
  const auto list = entries.Get(key).value_or(ffi::Any()).try_cast<ffi::Array<ffi::String>>();
  if (!list) return std::nullopt;
  return Names(list->begin(), list->end());
}

std::vector<std::optional<size_t>> OriginsOf(const Names& now, const Names& before) {
  std::vector<std::optional<size_t>> origins(now.size());
  if (now != before && AreNumbered(now)) return origins;
  Names unclaimed = before;
  for (size_t i = 0; i < now.size(); ++i) origins[i] = TakeOrigin(now[i], unclaimed);
  // No primitive did this: a trace was replayed on a function that has other names.
  if (unclaimed == before && now.size() == before.size()) {
    for (size_t i = 0; i < now.size(); ++i) origins[i] = i;
  }
  return origins;
}

bool IsInit(const Block& block) { return Without(block.name(), kInit).has_value(); }

bool IsBlockized(const Names& now, const Names& before) {
  return std::all_of(now.begin(), now.end(), [&before](const std::string& name) {
    return Without(name, kInner) && std::count(before.begin(), before.end(), name) == 0;
  });
}

}  // namespace padsched::tir
