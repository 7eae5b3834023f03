#include "os/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "base/text.h"

namespace kernlet::detail {
namespace {

/// A line that wrapped could not be written over.
void show(const std::string& line) {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  std::fprintf(stderr, "\r%.*s\x1b[K", known ? size.ws_col - 1 : 79, line.c_str());
  std::fflush(stderr);
}

}  // namespace

Progress::Progress(std::string what, int quiet_seconds) : what_(std::move(what)) {
  if (isatty(STDERR_FILENO) == 0) return;
  ticker_ = std::jthread([this, quiet_seconds](const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    int seconds = 0;
    while (!never.wait_for(lock, stop, std::chrono::seconds(1),
                           [&] { return stop.stop_requested(); })) {
      if (++seconds >= quiet_seconds) show(cat("kernlet: ", seconds, " s, ", what_));
    }
    if (seconds >= quiet_seconds) show("");
  });
}

void Progress::set(std::string what) {
  const std::scoped_lock lock(mutex_);
  what_ = std::move(what);
}

}  // namespace kernlet::detail
