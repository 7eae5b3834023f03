#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "emulator.h"

// The state of the cluster that is running.
namespace emulator {

using Work = std::function<void()>;

struct Barrier {
  int arrived = 0;
  unsigned generation = 0;
};

struct Mbarrier {
  int arrivals, pending;
  int bytes = 0;
  unsigned phase = 0;
};

struct Block {
  KernletIndex index;
  std::vector<char> shared;
  int live;
  std::array<Barrier, 16> barriers{};
};

struct Thread {
  /// Work that is done when the thread waits for it.
  struct Groups {
    std::deque<std::vector<Work>> committed;
    std::vector<Work> open;
  };

  unsigned rank, index;
  bool is_done = false;
  unsigned cluster_generation = 0;
  std::array<Groups, 3> queues{};
  std::vector<Work> copies{};
};

struct Cluster {
  std::vector<Block> blocks;
  std::vector<Thread> threads;
  std::map<unsigned, Mbarrier> mbarriers;
  /// Copies that have been started. They land in any order.
  std::vector<Work> in_flight;
  Barrier barrier;
};

Cluster& cluster();
Thread& own_thread();

/// Lets the other threads run until then.
void wait_until(const std::function<bool()>& is_ready);
[[noreturn]] void fail(const std::string& what);

/// Counts bytes that have landed.
void mbarrier_complete(unsigned barrier, int bytes);

}  // namespace emulator
