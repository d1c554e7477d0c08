// The error for input that padsched will not rewrite. Python sees TVM's ScheduleError.
#pragma once

#include <stdexcept>

namespace padsched::core {

class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace padsched::core
