// Recomputes a schedule's dependencies and cached flags after its IR was replaced.
//
// No global function does this, so it is the one C++ symbol of TVM that padsched calls.
#pragma once

#include "tir/stmt.h"

namespace padsched::tir {

class CachedFlagUpdater {
 public:
  // What the process lacks for it: TVM's compiler library, or the symbol in that.
  static std::optional<std::string> Lack();
  // Throws if it lacks either.
  CachedFlagUpdater();
  // Of the blocks within `code`. Each outermost one is taken to find all that it reads written.
  void operator()(const Node& schedule_state, const Stmt& code) const;

 private:
  // A member function takes its object first, and a tirx::Stmt is laid out as any ObjectRef.
  using Member = void (*)(const void* schedule_state, const ffi::ObjectRef& stmt);
  Member update_;
};

}  // namespace padsched::tir
