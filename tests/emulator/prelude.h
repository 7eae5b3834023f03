// It comes ahead of a kernel's source, and defines what device/kernlet/ptx would.
#pragma once

#include <kernlet/host/cuda.h>
#include <kernlet/host/halves.h>

// The functions of an epilogue are the CPU's. All else is compiled as for a GPU.
#include <kernlet/gemm/epilogue/functions.cuh>
#include <kernlet/ptx/descriptor.cuh>
#undef KERNLET_CPU

#include "emulator.h"

namespace kernlet::ptx {

inline unsigned lane() { return threadIdx.x % 32; }
inline KernletIndex index_of(int3 at) { return {0U + at.x, 0U + at.y, 0U + at.z}; }

inline char* dynamic_shared_memory() { return emulator::own_shared_memory(); }
inline unsigned map_to_block(unsigned address, unsigned rank) {
  return address % (1U << emulator::kRankShift) | rank << emulator::kRankShift;
}
inline unsigned shared_address(const void* pointer) {
  return map_to_block(static_cast<const char*>(pointer) - dynamic_shared_memory(),
                      emulator::own_rank());
}
inline const char* shared_pointer(unsigned address) { return emulator::shared_bytes(address, 1); }
inline unsigned and_or(unsigned x, unsigned mask, unsigned bits) { return (x & mask) | bits; }
inline void store_zeros(unsigned address) { memset(emulator::shared_bytes(address, 16), 0, 16); }
inline bool elect_one() {
  __syncwarp();
  return lane() == 0;
}

// These only order, or only tell the compiler something.
inline void compute_now(auto&...) {}
inline void wait_for_previous_grid_and_trigger_next() {}
inline void prefetch_tensor_map(const void*) {}
inline void prefetch_to_l2(const void*) {}
inline void fence_mbarrier_init() {}
inline void fence_proxy_async() {}
inline void wgmma_fence() {}
template <int>
void give_up_registers() {}
template <int>
void take_registers() {}
template <int>
void fence_registers(void*) {}

inline void named_barrier_sync(int name, int threads) {
  emulator::named_barrier(name, threads, true);
}
inline void named_barrier_arrive(int name, int threads) {
  emulator::named_barrier(name, threads, false);
}
using emulator::bulk_load, emulator::cluster_wait, emulator::mbarrier_init;
inline void store_async(unsigned address, float4 x, unsigned barrier) {
  emulator::store_async(address, &x.x, barrier);
}
inline void cluster_arrive_relaxed() { emulator::cluster_arrive(); }
/// On a GPU the lanes see the phase together, so none misses it.
inline void mbarrier_wait(unsigned barrier, unsigned parity) {
  __syncwarp();
  if (lane() == 0) emulator::mbarrier_wait(barrier, parity);
  __syncwarp();
}
inline void mbarrier_arrive_if(bool condition, unsigned barrier) {
  if (condition) emulator::mbarrier_arrive(barrier, 0);
}
inline void mbarrier_expect_tx(unsigned barrier, int bytes) {
  emulator::mbarrier_arrive(barrier, bytes);
}

enum class Eviction { kNormal, kFirst };
inline void tma_multicast(const void* map, int3 at, unsigned target, unsigned barrier, Eviction,
                          unsigned mask) {
  emulator::tma_load(map, index_of(at), target, barrier, mask);
}
inline void tma_load(const void* map, int3 at, unsigned target, unsigned barrier,
                     Eviction eviction) {
  tma_multicast(map, at, target, barrier, eviction, 1U << emulator::own_rank());
}
inline void tma_store(const void* map, int3 at, unsigned source) {
  emulator::tma_store(map, index_of(at), source);
}
inline void tma_store_commit() { emulator::commit(emulator::Queue::kTmaStores); }
template <int kLeft>
void tma_store_wait() {
  emulator::wait_for_groups(emulator::Queue::kTmaStores, kLeft);
}

template <class Byte>
const Byte* offset_by(const Byte* pointer, unsigned count, unsigned bytes) {
  return pointer + 1ULL * count * bytes;
}
inline void copy_async(unsigned target, const void* source, bool reads) {
  emulator::copy_async(target, reads ? source : nullptr);
}
using emulator::arrive_after_copies, emulator::commit_copies;
template <int kLeft>
void wait_for_copy_groups() {
  emulator::wait_for_groups(emulator::Queue::kCopies, kLeft);
}
/// The consumers wait for all of them.
inline void wait_for_copies() {}

inline unsigned transpose_matrix(unsigned word) {
  const auto item = [&](unsigned row) {
    return __shfl_sync(~0U, word, 4 * row + lane() / 8) >> lane() / 4 % 2 * 16 & 0xffff;
  };
  const unsigned low = item(lane() % 4 * 2);
  return low | item(lane() % 4 * 2 + 1) << 16;
}
[[gnu::noinline]] inline void store_matrices(void* row, const unsigned (&words)[4]) {
  for (int i = 0; i < 4; ++i)
    __shfl_sync(~0U, static_cast<unsigned*>(row), 8 * i + lane() / 4)[lane() % 4] = words[i];
  __syncwarp();
}
[[gnu::noinline]] inline void load_matrices(unsigned (&words)[4], unsigned row) {
  for (int i = 0; i < 4; ++i) {
    const unsigned start = __shfl_sync(~0U, row, 8 * i + lane() / 4);
    memcpy(&words[i], emulator::shared_bytes(start + lane() % 4 * 4, 4), 4);
  }
}
[[gnu::noinline]] inline void load_transposed_matrices(unsigned (&words)[4], unsigned row) {
  load_matrices(words, row);
  for (unsigned& word : words) word = transpose_matrix(word);
}
[[gnu::noinline]] inline void store_transposed_matrices(void* row, const unsigned (&words)[4]) {
  unsigned transposed[4];
  for (int i = 0; i < 4; ++i) transposed[i] = transpose_matrix(words[i]);
  store_matrices(row, transposed);
}

template <class T>
const float* values_of_codes() {
  static float values[1 << 8 * sizeof(T)];
  static const bool is_filled = [] {
    for (unsigned code = 0; code < 1U << 8 * sizeof(T); ++code)
      values[code] = static_cast<float>(kernlet_host::kl_load<T>(&code));
    return true;
  }();
  return is_filled ? values : nullptr;
}

inline unsigned round_to_tf32(unsigned bits) { return (bits + 0x1000) & ~0x1FFFU; }

template <class A, class B, class Sum>
[[gnu::noinline]] void mma(Sum* sums, const unsigned (&a)[4], const unsigned* b) {
  constexpr int kPerWord = 4 / sizeof(A);
  static struct {
    float a[16][8 * kPerWord], b[8][8 * kPerWord];
  } of_warps[16];
  auto& all = of_warps[threadIdx.x / 32];
  const auto spread = []<class T>(T, unsigned word, float* items) {
    for (int i = 0; i < kPerWord; ++i)
      items[i] =
          static_cast<float>(kernlet_host::kl_load<T>(reinterpret_cast<const T*>(&word) + i));
  };
  for (int i = 0; i < 4; ++i)
    spread(A{}, a[i], &all.a[lane() / 4 + i % 2 * 8][(i / 2 * 4 + lane() % 4) * kPerWord]);
  for (int i = 0; i < 2; ++i)
    spread(B{}, b[i], &all.b[lane() / 4][(i * 4 + lane() % 4) * kPerWord]);
  __syncwarp();
  for (int i = 0; i < 4; ++i) {
    float sum = 0;
    for (int k = 0; k < 8 * kPerWord; ++k)
      sum += all.a[lane() / 4 + i / 2 * 8][k] * all.b[lane() % 4 * 2 + i % 2][k];
    sums[i] += static_cast<Sum>(sum);
  }
  __syncwarp();
}

template <class A, class B, bool kAKMajor, bool kBKMajor>
[[gnu::noinline]] void issue_mma(int width, void* accumulators, unsigned long long a,
                                 unsigned long long b, int add,
                                 const unsigned* registers = nullptr) {
  static emulator::Mma of_warps[8][16];
  emulator::Mma& mma = of_warps[emulator::own_rank()][threadIdx.x / 32];
  mma.accumulators[lane()] = accumulators;
  mma.registers[lane()] = registers;
  __syncwarp();
  if (lane() == 0) {
    mma.width = width;
    mma.item_bytes = sizeof(A);
    mma.is_integer = std::is_integral_v<A>;
    mma.adds = add != 0;
    mma.a = {a, kAKMajor, values_of_codes<A>()};
    mma.b = {b, kBKMajor, values_of_codes<B>()};
    emulator::wgmma(mma);
  }
  __syncwarp();
}

template <class Config, int kWidth>
void wgmma(Width<kWidth>, void* accumulators, unsigned long long a, unsigned long long b, int add) {
  issue_mma<typename Config::A, typename Config::B, Config::kAKMajor, Config::kBKMajor>(
      kWidth, accumulators, a, b, add);
}
template <class T, int kWidth>
void wgmma(Width<kWidth>, void* accumulators, const unsigned (&a)[4], unsigned long long b) {
  issue_mma<T, T, true, true>(kWidth, accumulators, 0, b, 1, a);
}
inline void wgmma_commit() { emulator::commit(emulator::Queue::kMmas); }
template <int kLeft>
void wgmma_wait() {
  __syncwarp();
  emulator::wait_for_groups(emulator::Queue::kMmas, kLeft);
  __syncwarp();
}

}  // namespace kernlet::ptx

#define EMULATOR_EXPORT(...)                              \
  extern "C" const emulator::Entry emulator_entry = {     \
      kernlet_host::kl_entry<&__VA_ARGS__>(&__VA_ARGS__), \
      [](KernletIndex thread) { threadIdx = {thread.x, thread.y, thread.z}; }};
