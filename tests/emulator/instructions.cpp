// The asynchronous copies, and the matrix instruction.
#include <cstdint>
#include <cstring>
#include <utility>

#include "cluster.h"

namespace emulator {
namespace {

constexpr unsigned kLineBytes = 128;

/// For a swizzle that is `width` bytes wide.
unsigned swizzled(unsigned address, unsigned width = kLineBytes) {
  return address ^ (address / kLineBytes % (width / 16)) << 4;
}

unsigned in_block(unsigned address, unsigned rank) {
  return (address & ((1U << kRankShift) - 1)) | rank << kRankShift;
}

/// A box of a tensor map, as the stand-in for the driver encodes it.
class Box {
 public:
  Box(const void* map, KernletIndex at, unsigned shared) : at_(at) {
    std::memcpy(words_, map, sizeof words_);
    item_ = words_[1] == 0 ? 1 : words_[1] == 1 ? 2 : words_[1] == 2 ? 4 : 8;
    if (shared % kLineBytes != 0 || words_[0] % 16 != 0 ||
        (at.x * item_ | box(0) * item_ | stride(1) | stride(2)) % 16 != 0)
      fail("A tensor copy is not aligned.");
    if (box(0) * item_ > pitch()) fail("A tensor map's box is wider than its swizzle.");
    if (box(1) == 0 || box(1) > 256) fail("A tensor map's box has too few rows, or too many.");
  }

  int bytes() const { return static_cast<int>(box(1) * box(0) * item_); }

  /// Calls `visit(shared, global, size)` for each item. `global` is null outside the tensor.
  template <class Visit>
  void for_each_item(unsigned shared, const Visit& visit) const {
    for (unsigned line = 0; line < box(1); ++line) {
      for (unsigned i = 0; i < box(0); ++i) {
        const std::uint64_t x = at_.x + i;
        const std::uint64_t y = at_.y + line;
        const bool is_inside = x < size(0) && y < size(1) && at_.z < size(2);
        const std::uint64_t address = words_[0] + x * item_ + y * stride(1) + at_.z * stride(2);
        visit(shared_bytes(swizzled(shared + line * pitch() + i * item_, pitch()), item_),
              is_inside ? reinterpret_cast<char*>(address) : nullptr, item_);
      }
    }
  }

 private:
  /// In shared memory a line takes the swizzle's whole width, even if the box is narrower.
  unsigned pitch() const { return 16U << words_[2]; }
  std::uint64_t size(int axis) const { return words_[3 + 3 * axis]; }
  std::uint64_t stride(int axis) const { return words_[4 + 3 * axis]; }
  unsigned box(int axis) const { return static_cast<unsigned>(words_[5 + 3 * axis]); }

  std::uint64_t words_[16];
  KernletIndex at_;
  unsigned item_;
};

void copy_or_clear(char* to, const void* from, unsigned size) {
  from ? std::memcpy(to, from, size) : std::memset(to, 0, size);
}

void spoil(unsigned address, unsigned size) {
  std::memset(shared_bytes(address, size), 0xff, size);
}

/// One row of A, or one column of B.
void read_line(const Mma::Matrix& matrix, int item_bytes, unsigned line, float* items) {
  const auto field = [&](int shift) {
    return static_cast<unsigned>(matrix.descriptor >> shift & 0x3FFF) * 16;
  };
  const unsigned start = in_block(field(0), own_rank());
  for (unsigned k = 0; k < 32U / item_bytes; ++k) {
    const unsigned offset = matrix.is_k_major
                                ? line / 8 * field(32) + line % 8 * kLineBytes + k * item_bytes
                                : line / 64 * field(16) + k / 8 * field(32) + k % 8 * kLineBytes +
                                      line % 64 * item_bytes;
    std::uint16_t code = 0;
    std::memcpy(&code, shared_bytes(swizzled(start + offset), item_bytes), item_bytes);
    items[k] = matrix.values[code];
  }
}

/// One of a warp's 16 rows of an A that is in registers.
void read_registers(const Mma& mma, unsigned row, float* items) {
  for (unsigned k = 0; k < 16; ++k) {
    const unsigned word = mma.registers[row % 8 * 4 + k % 8 / 2][row / 8 + k / 8 * 2];
    items[k] = mma.a.values[word >> k % 2 * 16 & 0xffff];
  }
}

/// For one of the warpgroup's warps.
void multiply(const Mma& mma, unsigned warp) {
  float a[16][32];
  float b[32];
  for (unsigned row = 0; row < 16; ++row) {
    mma.registers[0] ? read_registers(mma, row, a[row])
                     : read_line(mma.a, mma.item_bytes, 16 * warp + row, a[row]);
  }
  for (int column = 0; column < mma.width; ++column) {
    read_line(mma.b, mma.item_bytes, column, b);
    for (int row = 0; row < 16; ++row) {
      float sum = 0;
      for (int k = 0; k < 32 / mma.item_bytes; ++k) sum += a[row][k] * b[k];
      const auto add = [&]<class Sum>(Sum part) {
        Sum& item = static_cast<Sum*>(
            mma.accumulators[row % 8 * 4 + column % 8 / 2])[column / 8 * 4 + row / 8 * 2 +
                                                            column % 2];
        item = (mma.adds ? item : 0) + part;
      };
      mma.is_integer ? add(static_cast<int>(sum)) : add(sum);
    }
  }
}

}  // namespace

void tma_load(const void* map, KernletIndex at, unsigned target, unsigned barrier, unsigned mask) {
  const Box box(map, at, target);
  for (unsigned rank = 0; mask >> rank != 0; ++rank) {
    if ((mask >> rank & 1) == 0) continue;
    box.for_each_item(in_block(target, rank),
                      [](char* to, const char*, unsigned size) { std::memset(to, 0xff, size); });
    cluster().in_flight.emplace_back([=] {
      box.for_each_item(in_block(target, rank), copy_or_clear);
      mbarrier_complete(in_block(barrier, rank), box.bytes());
    });
  }
}

void bulk_load(const void* source, int bytes, unsigned target, unsigned barrier) {
  if (bytes <= 0 || (target | bytes | reinterpret_cast<std::uintptr_t>(source)) % 16 != 0)
    fail("A bulk copy is empty, or not aligned.");
  spoil(target, bytes);
  cluster().in_flight.emplace_back([=] {
    std::memcpy(shared_bytes(target, bytes), source, bytes);
    mbarrier_complete(barrier, bytes);
  });
}

void tma_store(const void* map, KernletIndex at, unsigned source) {
  own_thread().queues[static_cast<int>(Queue::kTmaStores)].open.emplace_back(
      [box = Box(map, at, source), source] {
        box.for_each_item(source, [](const char* from, char* to, unsigned size) {
          if (to) std::memcpy(to, from, size);
        });
      });
}

void store_async(unsigned address, const float* x, unsigned barrier) {
  std::memcpy(shared_bytes(address, 16), x, 16);
  mbarrier_complete(barrier, 16);
}

void copy_async(unsigned target, const void* source) {
  if ((target | reinterpret_cast<std::uintptr_t>(source)) % 16 != 0) fail("A copy is not aligned.");
  spoil(target, 16);
  own_thread().copies.emplace_back([=] { copy_or_clear(shared_bytes(target, 16), source, 16); });
}

void arrive_after_copies(unsigned barrier) {
  cluster().in_flight.emplace_back([copies = std::exchange(own_thread().copies, {}), barrier] {
    for (const Work& copy : copies) copy();
    mbarrier_arrive(barrier, 0);
  });
}

void commit_copies() {
  own_thread().queues[static_cast<int>(Queue::kCopies)].open =
      std::exchange(own_thread().copies, {});
  commit(Queue::kCopies);
}

void wgmma(const Mma& mma) {
  own_thread().queues[static_cast<int>(Queue::kMmas)].open.emplace_back(
      [mma, warp = own_thread().index / 32 % 4] { multiply(mma, warp); });
}

}  // namespace emulator
