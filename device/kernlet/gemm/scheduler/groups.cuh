// Finds the rows of groups, whose ends only the device knows.
//
// An end counts as at least the one before it, and as at most the number of rows. So groups never
// overlap or leave the arrays, whatever the ends hold.
#pragma once

#include <kernlet/gemm/matrix.cuh>

namespace kernlet::gemm {

struct GroupRows {
  int group, begin, end;
};

__device__ inline int clamped_end(const KernletGroups& groups, int group) {
  return static_cast<int>(min(max(index_at(groups.ends, group), Index{0}), groups.rows));
}

/// For a thread alone. It calls `stops` with each group in turn, and gives the first for which that
/// is true, or else the last.
template <class Stops>
__device__ inline GroupRows find_group(const KernletGroups& groups, const Stops& stops) {
  GroupRows rows{};
  for (int group = 0; group < groups.ends.size; ++group) {
    rows = {group, rows.end, max(rows.end, clamped_end(groups, group))};
    if (stops(rows)) break;
  }
  return rows;
}

__device__ inline GroupRows rows_of_group(const KernletGroups& groups, Index group) {
  return find_group(groups, [&](const GroupRows& rows) { return rows.group == group; });
}

/// The first row that is in no group.
__device__ inline int last_end(const KernletGroups& groups) {
  return rows_of_group(groups, groups.ends.size - 1).end;
}

/// For a whole warp, which takes 32 groups at a time. Each group is cut into tiles of rows, and a
/// tile's slot is its number among those of all the groups. The cursor only moves forward.
///
/// A tile has `kRows << log_tiles` rows.
template <int kRows>
class GroupCursor {
 public:
  struct Found {
    GroupRows rows;
    /// The group's first slot, and how many it has.
    unsigned first_slot, slots;
  };

  __device__ explicit GroupCursor(const KernletGroups& groups, int log_tiles = 0)
      : groups_(groups), log_tiles_(log_tiles) {}

  /// Brings the last 256 ends into L1 at once, for every warp of the block. These usually settle
  /// `last_end` too.
  __device__ __forceinline__ void prefetch_ends() {
    const int group = max(groups_.ends.size - 1 - 8 * static_cast<int>(threadIdx.x % 32), 0);
    fills_rows_ = __any_sync(~0U, clamped_end(groups_, group) == groups_.rows);
  }

  /// Whether there is such a slot.
  __device__ __forceinline__ bool seek(unsigned slot) {
    while (slot >= slots_read_) {
      if (next_group_ >= groups_.ends.size) return false;
      read_more();
    }
    return true;
  }

  /// For the slot that `seek` has just found.
  __device__ __forceinline__ Found find(unsigned slot) const {
    const int lane = __popc(__ballot_sync(~0U, slots_end_ <= slot)) % 32;
    const GroupRows rows = rows_in(lane);
    const unsigned slots = slots_of(rows.end - rows.begin);
    return {rows, of_lane(slots_end_, lane) - slots, slots};
  }

  __device__ __forceinline__ GroupRows rows_of(int group) {
    while (group >= next_group_) read_more();
    return rows_in(group % 32);
  }

  __device__ int last_end() {
    return fills_rows_ ? static_cast<int>(groups_.rows) : rows_of(groups_.ends.size - 1).end;
  }

 private:
  template <class T>
  __device__ static T of_lane(T value, int lane) {
    return __shfl_sync(~0U, value, lane);
  }

  __device__ unsigned slots_of(unsigned rows) const {
    return ((rows + kRows - 1) / kRows + (1U << log_tiles_) - 1) >> log_tiles_;
  }

  __device__ GroupRows rows_in(int lane) const {
    return {next_group_ - 32 + lane, of_lane(begin_, lane), of_lane(end_, lane)};
  }

  /// A kernel's start waits for this, so the usual case takes few shuffles: ends that never fall,
  /// and few tiles in a group. A shuffle from below lane 0 gives the lane's own value.
  __device__ __forceinline__ void read_more() {
    const int lane = threadIdx.x % 32;
    const int last = groups_.ends.size - 1;
    const int own_end = clamped_end(groups_, min(next_group_ + lane, last));
    const int earlier_end = of_lane(end_, 31);
    end_ = max(earlier_end, own_end);
#pragma unroll 1
    while (true) {
      const int before = __shfl_up_sync(~0U, end_, 1);
      begin_ = lane == 0 ? earlier_end : before;
      if (__all_sync(~0U, begin_ <= end_)) break;
      end_ = max(end_, begin_);
    }
    // The sum over the lanes up to this one, a bit at a time.
    unsigned slots = slots_of(end_ - begin_);
    slots_end_ = slots_read_;
    int bit = 0;
#pragma unroll 1
    do {
      const unsigned odd = __ballot_sync(~0U, slots % 2);
      slots_end_ += __popc(odd << (31 - lane)) << bit;
      slots_read_ += __popc(odd) << bit++;
    } while (__any_sync(~0U, slots /= 2));
    next_group_ += 32;
  }

  const KernletGroups& groups_;
  int log_tiles_;
  int next_group_ = 0;
  unsigned slots_read_ = 0;
  /// Whether a group is known to end at the last row.
  bool fills_rows_ = false;
  /// Of the lane's own group.
  int begin_ = 0, end_ = 0;
  unsigned slots_end_ = 0;
};

}  // namespace kernlet::gemm
