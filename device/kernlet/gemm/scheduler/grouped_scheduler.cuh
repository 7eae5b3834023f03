// The persistent schedules for groups, with TileScheduler's interface.
//
// Each warp reads the ends itself, so none waits for another. All of its lanes make each call, with
// indices that never fall.
#pragma once

#include <kernlet/gemm/scheduler/groups.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>

namespace kernlet::gemm {

template <int kTileRows>
class GroupedScheduler {
 public:
  static constexpr bool kReadsMemory = true;

  __device__ GroupedScheduler(const KernletTileSchedule& schedule, const KernletGroups& groups)
      : schedule_(schedule),
        place_(schedule, blockIdx.x),
        cursor_(groups, schedule.log_cluster_m) {}

  __device__ void prefetch_ends() { cursor_.prefetch_ends(); }

  __device__ unsigned first() const { return blockIdx.y; }
  __device__ unsigned stride() const { return gridDim.y; }
  __device__ bool is_slice(unsigned) const { return false; }

 protected:
  const KernletTileSchedule& schedule_;
  ClusterCoord place_;
  GroupCursor<kTileRows> cursor_;
};

/// For groups of rows. A group's tiles start at its first row, and the last may reach past its end.
template <int kTileRows>
class GroupedRowsScheduler : public GroupedScheduler<kTileRows> {
 public:
  using GroupedScheduler<kTileRows>::GroupedScheduler;

  __device__ __forceinline__ bool is_valid(unsigned index) {
    const KernletTileSchedule& s = this->schedule_;
    return index < s.work_items && this->cursor_.seek(quotient(index, s.per_strip));
  }

  /// For the index that was last found to be valid.
  ///
  /// Within a group, indices go down a strip and then along it. The last strip takes what is left
  /// over, since a short one would read all of B for a few rows.
  __device__ __forceinline__ WorkItem work(unsigned index) {
    const KernletTileSchedule& s = this->schedule_;
    const unsigned slot = quotient(index, s.per_strip);
    const auto [rows, first_slot, slots] = this->cursor_.find(slot);
    const unsigned last = max(quotient(slots + s.strip_height.value / 2, s.strip_height), 1U) - 1;
    const unsigned number = min(quotient(slot - first_slot, s.strip_height), last);
    const unsigned strip = number * s.strip_height.value;
    const unsigned height = number == last ? slots - strip : s.strip_height.value;
    const unsigned inside = index - (first_slot + strip) * s.tiles_n;
    TileCoord tile = tile_in(s, rows.group, strip + inside % height, inside / height, this->place_);
    tile.row += rows.begin;
    return {tile, 0, s.k_tiles, s.ends_short != 0, rows.begin, rows.end};
  }

  __device__ int last_end() { return this->cursor_.last_end(); }
};

/// For groups along K, of 16-bit items. An empty group takes one stage, all of which is masked.
class GroupedDepthScheduler : public GroupedScheduler<64> {
 public:
  using GroupedScheduler::GroupedScheduler;

  __device__ bool is_valid(unsigned index) const { return index < schedule_.work_items; }

  __device__ __forceinline__ WorkItem work(unsigned index) {
    const TileCoord tile = tile_at(schedule_, index, place_);
    const GroupRows rows = cursor_.rows_of(tile.batch);
    return {tile, 0, max((rows.end - rows.begin + 63) / 64, 1), false, rows.begin, rows.end};
  }
};

}  // namespace kernlet::gemm
