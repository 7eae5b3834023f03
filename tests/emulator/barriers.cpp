#include <utility>

#include "cluster.h"

namespace emulator {
namespace {

Mbarrier& mbarrier_at(unsigned address) {
  shared_bytes(address, 8);
  const auto found = cluster().mbarriers.find(address);
  if (found == cluster().mbarriers.end()) fail("An mbarrier was never initialised.");
  return found->second;
}

void end_phase_if_complete(Mbarrier& barrier) {
  if (barrier.pending < 0) fail("An mbarrier got more arrivals than it expects.");
  if (barrier.pending > 0 || barrier.bytes != 0) return;
  barrier.pending = barrier.arrivals;
  barrier.phase ^= 1;
}

}  // namespace

void named_barrier(int name, int threads, bool waits) {
  Barrier& barrier = cluster().blocks[own_rank()].barriers.at(name);
  const unsigned generation = barrier.generation;
  if (++barrier.arrived == threads) barrier = {0, generation + 1};
  if (waits) wait_until([&] { return barrier.generation != generation; });
}

void cluster_arrive() {
  Barrier& barrier = cluster().barrier;
  own_thread().cluster_generation = barrier.generation;
  if (++barrier.arrived == std::ssize(cluster().threads)) barrier = {0, barrier.generation + 1};
}

void cluster_wait() {
  const unsigned generation = own_thread().cluster_generation;
  wait_until([&] { return cluster().barrier.generation != generation; });
}

void mbarrier_init(unsigned barrier, int arrivals) {
  shared_bytes(barrier, 8);
  cluster().mbarriers[barrier] = {arrivals, arrivals};
}

void mbarrier_arrive(unsigned barrier, int expected_bytes) {
  Mbarrier& state = mbarrier_at(barrier);
  state.bytes += expected_bytes;
  --state.pending;
  end_phase_if_complete(state);
}

void mbarrier_complete(unsigned barrier, int bytes) {
  Mbarrier& state = mbarrier_at(barrier);
  state.bytes -= bytes;
  end_phase_if_complete(state);
}

void mbarrier_wait(unsigned barrier, unsigned parity) {
  const Mbarrier& state = mbarrier_at(barrier);
  wait_until([&] { return state.phase != parity; });
}

void commit(Queue queue) {
  Thread::Groups& groups = own_thread().queues[static_cast<int>(queue)];
  groups.committed.push_back(std::exchange(groups.open, {}));
}

void wait_for_groups(Queue queue, unsigned left) {
  std::deque<std::vector<Work>>& committed = own_thread().queues[static_cast<int>(queue)].committed;
  for (; committed.size() > left; committed.pop_front()) {
    for (const Work& work : committed.front()) work();
  }
}

}  // namespace emulator
