#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "cpu/block_runner.h"

namespace kernlet::detail {

/// A thread for each core, which lasts as long as the process.
class Workers {
 public:
  /// This process's. A forked child gets its own.
  static Workers& get();

  std::size_t count() const { return runners_.size(); }

  /// Calls `job` on this thread and on up to `most` - 1 others, each with a runner of its own, and
  /// waits. Workers that wake after this thread's call has returned stay out. `job` must not throw.
  void run(std::size_t most, const std::function<void(BlockRunner&)>& job);

 private:
  Workers();
  void serve(std::size_t index);

  std::vector<BlockRunner> runners_;
  std::mutex turn_;  // Held for a whole launch: one already uses every core.

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable wake_;
  std::condition_variable done_;
  const std::function<void(BlockRunner&)>* job_ = nullptr;
  std::size_t round_ = 0;
  std::size_t wanted_ = 0;
  std::size_t started_ = 1;
  std::size_t busy_ = 0;
};

}  // namespace kernlet::detail
