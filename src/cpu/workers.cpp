#include "cpu/workers.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "os/parallel.h"

namespace kernlet::detail {
namespace {

// Each stack is two of the 65,530 mappings that Linux allows a process.
constexpr std::size_t kKeptStacks = 8192;

std::atomic<Workers*> instance = nullptr;

}  // namespace

Workers::Workers() : runners_(core_count()) {}

Workers& Workers::get() {
  // A child has none of the threads, and may have the locks held.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { instance = nullptr; });
  Workers* current = instance.load();
  if (current) return *current;
  auto* made = new Workers;
  if (instance.compare_exchange_strong(current, made)) return *made;
  delete made;
  return *current;
}

void Workers::serve(std::size_t index) {
  std::unique_lock lock(mutex_);
  for (std::size_t seen = 0;;) {
    wake_.wait(lock, [&] { return job_ && round_ != seen && index < wanted_; });
    seen = round_;
    const auto& job = *job_;
    ++busy_;
    lock.unlock();
    job(runners_[index]);
    lock.lock();
    if (--busy_ == 0) done_.notify_one();
  }
}

void Workers::run(std::size_t most, const std::function<void(BlockRunner&)>& job) {
  // A signal handler that runs between two blocks may launch too.
  static thread_local bool has_turn = false;
  if (has_turn) {
    BlockRunner runner;
    job(runner);
    return;
  }
  const std::scoped_lock turn(turn_);
  std::unique_lock lock(mutex_);
  wanted_ = std::min(most, count());
  for (; started_ < wanted_; ++started_) std::thread(&Workers::serve, this, started_).detach();
  job_ = &job;
  ++round_;
  lock.unlock();
  if (most > 1) wake_.notify_all();
  has_turn = true;
  job(runners_[0]);
  has_turn = false;
  lock.lock();
  job_ = nullptr;
  done_.wait(lock, [&] { return busy_ == 0; });
  for (BlockRunner& runner : runners_) runner.trim(kKeptStacks / count());
}

}  // namespace kernlet::detail
