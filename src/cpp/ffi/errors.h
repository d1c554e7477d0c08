// Turns the library's own exceptions into TVM's ScheduleError at the language boundary.
#pragma once

#include <string>

#include "lift/refusal.h"

namespace padsched::ffi {

// `context` says what was attempted, such as "cannot decompose block `pad`".
template <typename Action>
auto ReportingRefusals(const std::string& context, const Action& action) {
  const auto error = [&context](const std::exception& cause) {
    return tir::TvmError("ScheduleError",
                         (context.empty() ? "" : context + ": ") + cause.what() + ".", "");
  };
  try {
    return action();
  } catch (const padsched::Refusal& refusal) {
    throw error(refusal);
  }
}

}  // namespace padsched::ffi
