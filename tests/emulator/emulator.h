#pragma once

#include <kernlet/detail/host_abi.h>

// Runs kernels that use the tensor cores' instructions on the host. A kernel is compiled by g++
// with prelude.h, which stands in for device/kernlet/ptx and calls the functions below.
//
// It checks a kernel's logic: its addresses, barriers and phases. Warps run in a seeded random
// order, a copy's target holds NaN until it lands, and asynchronous work reads its source as late
// as the kernel lets it. It knows nothing of time, registers, or fences between proxies.
#pragma GCC visibility push(default)
namespace emulator {

struct Entry {
  KernletEntry kernel;
  void (*set_thread)(KernletIndex thread);
};

/// `config` is a CUlaunchConfig. It gives null, or what went wrong.
extern "C" const char* emulator_run(const Entry* entry, const void* config, void** parameters);

/// An address in shared memory has the block's rank in its high byte.
inline constexpr unsigned kRankShift = 24;
char* own_shared_memory();
unsigned own_rank();
char* shared_bytes(unsigned address, unsigned size);

void named_barrier(int name, int threads, bool waits);
void cluster_arrive();
void cluster_wait();
void mbarrier_init(unsigned barrier, int arrivals);
void mbarrier_arrive(unsigned barrier, int expected_bytes);
void mbarrier_wait(unsigned barrier, unsigned parity);

/// To each block whose bit is set.
void tma_load(const void* map, KernletIndex at, unsigned target, unsigned barrier, unsigned mask);
void bulk_load(const void* source, int bytes, unsigned target, unsigned barrier);
void tma_store(const void* map, KernletIndex at, unsigned source);
void store_async(unsigned address, const float* x, unsigned barrier);
/// A null source stands for zeros.
void copy_async(unsigned target, const void* source);
void arrive_after_copies(unsigned barrier);
void commit_copies();

enum class Queue : unsigned char { kTmaStores, kMmas, kCopies };
void commit(Queue queue);
void wait_for_groups(Queue queue, unsigned left);

struct Mma {
  struct Matrix {
    unsigned long long descriptor;
    bool is_k_major;
    /// The value of each code.
    const float* values;
  };
  /// Those of each lane, which are floats or ints.
  void* accumulators[32];
  /// Each lane's part of A, or null if A is in shared memory.
  const unsigned* registers[32];
  int width, item_bytes;
  bool is_integer, adds;
  Matrix a, b;
};
/// One lane issues it for its warp.
void wgmma(const Mma& mma);

}  // namespace emulator
#pragma GCC visibility pop
