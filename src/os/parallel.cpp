#include "os/parallel.h"

#include <sched.h>

#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "base/cancellation.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {

std::size_t core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void run_in_parallel(std::size_t count, const std::function<void(std::size_t)>& job) {
  std::atomic<std::size_t> next = 0;
  std::stop_source stop;
  const auto work = [&] {
    cancellation = stop.get_token();
    try {
      for (std::size_t i = next++; i < count && !stop.stop_requested(); i = next++) job(i);
    } catch (...) {
      if (stop.request_stop()) throw;
    }
  };
  // Their destructors wait.
  std::vector<std::future<void>> threads(std::min(count, core_count()));
  try {
    for (std::future<void>& thread : threads) thread = std::async(std::launch::async, work);
    for (std::future<void>& thread : threads) {
      while (thread.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
        check_interrupt();
      thread.get();
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
}

}  // namespace kernlet::detail
