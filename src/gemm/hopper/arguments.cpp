#include "gemm/hopper/arguments.h"

#include "cuda/tensor_map_encoding.h"
#include "gemm/hopper/shared_memory.h"
#include "gemm/packed/layout.h"
#include "gemm/plan/cost_model.h"
#include "gemm/plan/schedule.h"
#include "gemm/plan/strips.h"

namespace kernlet::detail {
namespace {

constexpr int kStagingRows = 16;
constexpr int kMostStagger = 3;

int to_int(std::int64_t value) { return static_cast<int>(value); }

/// The MMAs still read a whole tile's rows. Those that were not loaded give results that are never
/// stored.
KernletTiledAxis tiled_axis(std::int64_t size, int tile, bool k_major, int sharers) {
  const std::int64_t last_start = (size - 1) / tile * tile;
  const int rows = round_up(tile, k_major ? sharers : 64);
  const int last_rows = round_up(size - last_start, k_major ? sharers : 8);
  const int box_rows = last_start == 0 ? last_rows : rows;
  return {.rows = box_rows,
          .last_start = to_int(last_start),
          .last_rows = last_rows,
          .has_smaller_box = k_major ? last_rows != box_rows : last_rows % 64 != 0};
}

/// Whether the weights are too large for L2, and all that read a part of them do so at one time.
bool streams_weights(const Tiling& tiling, const GemmProblem& problem, const TileCounts& counts) {
  if (problem.is_grouped()) return false;  // Only the GPU knows how many tiles a group has.
  const bool swapped = tiling.tile.swapped;
  const Matrix& weights = swapped ? problem.a() : problem.b();
  const TensorArg& values = weights.values;
  const std::int64_t copies = values.strides[kBatch] == 0 ? 1 : values.sizes[kBatch];
  const std::int64_t bytes = problem.weights() * copies * values.sizes[kRow] *
                             values.sizes[kColumn] *
                             static_cast<std::int64_t>(size_of(dtype_of(values)));
  if (!weights.k_major || static_cast<double>(bytes) < kCachedBytes) return false;
  return counts.all <= counts.resident ||
         (copies == problem.batch() && (swapped ? counts.along_n : counts.along_m) == 1);
}

/// As few clusters as finish in the same number of waves. Slices need the whole waves to be full.
/// How much work groups give is not known, so they get every cluster that could have some.
int cluster_count(const Tiling& tiling, const GemmProblem& problem, const TileCounts& counts) {
  if (problem.is_grouped()) return to_int(std::min(counts.work_items, counts.resident));
  if (tiling.split_k > 1) return to_int(counts.work_items);
  if (counts.sliced > 0 && counts.sliced < counts.all) return to_int(counts.resident);
  return to_int(cdiv(counts.work_items, counts.waves));
}

Dim3 grid_of(const KernletTileSchedule& schedule, const Tiling& tiling, const GemmProblem& problem,
             const TileCounts& counts) {
  if (!schedule.one_tile_per_block)
    return {tiling.cluster(), cluster_count(tiling, problem, counts)};
  if (schedule.by_rows) return {tiling.cluster(), counts.along_n, counts.along_m};
  return {tiling.cluster(), counts.along_m, counts.along_n};
}

struct Box {
  /// It has `width` bytes along the tensor's dense `axis`, and `lines` along the other.
  int axis, lines, width;
  /// The lines are this far apart in shared memory, which is 64 or 128 bytes.
  int pitch = kKBlockBytes;
};

/// What L2 fetches with each line. The next box's bytes save an H100 a few percent of its DRAM's
/// time. They cost as much with an H200's faster DRAM, and more where lines span two cache lines.
CUtensorMapL2promotion promotion_of(const Box& box, cuuint64_t stride, const GpuInfo& gpu) {
  constexpr double kFastDram = 2300;
  if (box.width < box.pitch) return CU_TENSOR_MAP_L2_PROMOTION_NONE;
  const bool fetches_next = box.width == kKBlockBytes && stride % kKBlockBytes == 0 &&
                            gpu.dram_bytes_per_clock < kFastDram;
  return fetches_next ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
}

void encode_map(KernletTensorMap& map, const TensorArg& tensor, const Box& box,
                const GpuInfo& gpu) {
  const int axis = box.axis;
  const int other = kRow + kColumn - axis;
  const std::uint32_t item = size_of(dtype_of(tensor));
  const auto wide = [](long long value) { return static_cast<cuuint64_t>(value); };
  const cuuint64_t sizes[] = {wide(tensor.sizes[axis]), wide(tensor.sizes[other]),
                              tensor.strides[kBatch] == 0 ? 1 : wide(tensor.sizes[kBatch])};
  const cuuint64_t strides[] = {wide(tensor.strides[other]) * item,
                                wide(tensor.strides[kBatch]) * item};
  const cuuint32_t extents[] = {box.width / item, static_cast<cuuint32_t>(box.lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const CUtensorMapDataType type = item == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : item == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : item == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                               : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  // A repacked copy has no memory yet. Each launch replaces the address.
  alignas(256) static std::byte nowhere;
  check(encode_tensor_map(reinterpret_cast<CUtensorMap*>(&map), type, 3,
                          tensor.data ? tensor.data : &nowhere, sizes, strides, extents, steps,
                          CU_TENSOR_MAP_INTERLEAVE_NONE,
                          box.pitch == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B,
                          promotion_of(box, strides[0], gpu), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeTiled", "a GEMM");
}

void set_address(KernletTensorMap& map, const TensorArg& tensor) {
  check(driver().cuTensorMapReplaceAddress(reinterpret_cast<CUtensorMap*>(&map), tensor.data),
        "cuTensorMapReplaceAddress", "a GEMM");
}

}  // namespace

template <class Visit>
void HopperArguments::for_each_output_map(const GemmProblem& problem, const Visit& visit) {
  int stored = 0;
  for (const auto& [out, shape, scales] : problem.outputs) {
    if (shape.is_reduced() || stored > kKernletExtraOutputMaps) continue;
    const int place = 2 * (1 + problem.weights()) + stored - 1;
    visit(1 << stored, stored == 0 ? params.out : all.maps[place / 2][place % 2], out);
    ++stored;
  }
}

HopperArguments::HopperArguments(const Tiling& tiling, const GemmProblem& problem,
                                 const GpuInfo& gpu) {
  const TileConfig& tile = tiling.tile;
  const TileCounts counts(tiling, problem, gpu);
  const SharedMemoryLayout memory(tiling, problem, gpu);
  params.schedule =
      schedule_tiles(tiling, problem, counts, hopper_strip_height(tiling, problem, counts));
  params.a = tiled_axis(problem.m(), tiling.rows, problem.a().k_major, tiling.cluster_n);
  if (problem.groups_rows()) params.a.has_smaller_box = false;
  params.b =
      tiled_axis(problem.n(), params.schedule.tile_columns, problem.b().k_major, tiling.cluster_m);
  (tile.swapped ? params.a : params.b).is_streamed = streams_weights(tiling, problem, counts);
  params.stages = memory.stages;
  params.barrier_offset = memory.barrier_offset;
  params.a_bytes = memory.a_bytes;
  params.k_block_bytes = memory.k_block_bytes;
  params.row_bytes = loaded_row_bytes(problem);
  params.staging_offset = memory.staging_offset;
  params.stagger = tiling.split_k > 1 ? 0 : std::min(kMostStagger, memory.stages - 2);
  params.staging_tiles = memory.staging_tiles;
  const int producer_warps = 1 + problem.weights() + (problem.a().gather.data ? 1 : 0);
  config = {.grid = grid_of(params.schedule, tiling, problem, counts),
            .block = 128 * tile.warpgroups + (tile.warpgroups > 1 ? 128 : 32 * producer_warps),
            .shared_bytes = memory.bytes,
            .programmatic = true};
  if (tiling.cluster() > 1) config.cluster = tiling.cluster();

  for (int i = 0; i <= problem.weights(); ++i) {
    const Matrix& matrix = problem.matrices[i];
    const KernletTiledAxis& axis = i == 0 ? params.a : params.b;
    const int sharers = i == 0 ? tiling.cluster_n : tiling.cluster_m;
    params.batch_steps[i] = matrix.values.strides[kBatch] != 0;
    const auto encode = [&](KernletTensorMap& map, int rows) {
      const int packed = tile.k_blocks * kPackedColumnUnit / 2;
      const Box box = matrix.is_packed() ? Box{kColumn, rows / sharers, packed, packed}
                      : matrix.k_major   ? Box{kColumn, rows / sharers, params.row_bytes}
                                         : Box{kRow, params.row_bytes / 2 / sharers, 2 * rows};
      encode_map(map, matrix.values, box, gpu);
    };
    encode(all.maps[i][0], matrix.k_major ? axis.rows : 64);
    if (axis.has_smaller_box)
      encode(all.maps[i][1], matrix.k_major ? axis.last_rows : axis.last_rows % 64);
  }
  params.tma_output_mask = 0;
  if (tile.is_narrow(problem.weights())) return;
  for_each_output_map(problem, [&](int bit, KernletTensorMap& map, const TensorArg& given) {
    const TensorArg out = tile.swapped ? transposed(given) : given;
    if (out.strides[kColumn] != 1 || alignment_of(out, kColumn) != 16) return;
    params.tma_output_mask |= bit;
    encode_map(map, out, {kColumn, kStagingRows, kKBlockBytes}, gpu);
  });
}

void HopperArguments::set_addresses(const GemmProblem& problem, bool swapped) {
  for (int i = 0; i <= problem.weights(); ++i) {
    const Matrix& matrix = problem.matrices[swapped ? 1 - i : i];
    const KernletTiledAxis& axis = i == 0 ? params.a : params.b;
    set_address(all.maps[i][0], matrix.values);
    if (axis.has_smaller_box) set_address(all.maps[i][1], matrix.values);
  }
  for_each_output_map(problem, [&](int bit, KernletTensorMap& map, const TensorArg& out) {
    if ((params.tma_output_mask & bit) != 0) set_address(map, out);
  });
}

}  // namespace kernlet::detail
