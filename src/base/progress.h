#pragma once

#include <string>
#include <thread>

namespace kernlet::detail {

/// Once it has lived for a few seconds, it shows `what` and the time so far on standard error, if
/// that is a terminal. It clears the line when it ends.
class Progress {
 public:
  explicit Progress(std::string what);

 private:
  std::jthread ticker_;
};

}  // namespace kernlet::detail
