#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace kernlet::detail {

/// Once it has lived for a few seconds, it shows `what` and the time so far on standard error, if
/// that is a terminal. It clears the line when it ends.
class Progress {
 public:
  explicit Progress(std::string what, int quiet_seconds = 3);

  void set(std::string what);

 private:
  std::mutex mutex_;  // Guards what_.
  std::string what_;
  std::jthread ticker_;
};

}  // namespace kernlet::detail
