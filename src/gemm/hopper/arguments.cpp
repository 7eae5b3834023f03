#include "gemm/hopper/arguments.h"

#include <cmath>

#include "cuda/tensor_map_encoding.h"

namespace kernlet::detail {
namespace {

constexpr int kStagingRows = 16;
constexpr int kBarrierBytes = 16;
constexpr int kMostStages = 16;
/// Of weights on their way to a multiprocessor, to keep DRAM busy.
constexpr int kEnoughInFlight = 56 * 1024;

int to_int(std::int64_t value) { return static_cast<int>(value); }

KernletFastDivisor divisor(unsigned value) { return {value, (1ULL << 63) / value + 1}; }

/// The MMAs still read a whole tile's rows. Those that were not loaded give results that are never
/// stored.
KernletTiledAxis tiled_axis(std::int64_t size, int tile, bool k_major, int sharers) {
  const std::int64_t last_start = (size - 1) / tile * tile;
  const int unit = k_major ? sharers : tile;
  const int last_rows = to_int(cdiv(size - last_start, unit) * unit);
  return {tile, last_start == 0 ? last_rows : tile, to_int(last_start), last_rows};
}

/// Gives the number of clusters.
int schedule_tiles(KernletHopperParams& params, const Tiling& tiling, const GemmProblem& problem,
                   const GpuInfo& gpu) {
  const int rows = tiling.rows * tiling.cluster_m;
  const int columns = tiling.columns * tiling.cluster_n;
  const int tiles_m = to_int(cdiv(problem.m(), rows));
  params.tiles_n = to_int(cdiv(problem.n() * problem.weights(), columns));
  params.cluster_tiles = tiles_m * params.tiles_n * to_int(problem.batch());
  // As few clusters as finish in the same number of waves.
  const std::int64_t waves =
      tiling.split_k > 1
          ? 1
          : cdiv(params.cluster_tiles, std::max(gpu.multiprocessors / tiling.cluster(), 1));
  const int clusters = to_int(cdiv(params.cluster_tiles, waves));

  const double square = std::sqrt(1.0 * clusters * columns / rows);
  const int height = to_int(cdiv(tiles_m, std::max(std::lround(tiles_m / square), 1L)));
  params.per_batch = divisor(tiles_m * params.tiles_n);
  params.per_strip = divisor(height * params.tiles_n);
  params.strip_height = divisor(height);
  params.last_strip = (tiles_m - 1) / height;
  params.last_strip_height = divisor(tiles_m - params.last_strip * height);
  return clusters;
}

/// Gives the bytes in all.
int divide_shared_memory(KernletHopperParams& params, const Tiling& tiling,
                         const GemmProblem& problem, const GpuInfo& gpu) {
  const TileConfig& tile = tiling.tile;
  const int staging_bytes = 4 * tile.warpgroups * kStagingRows * kKBlockBytes;
  const int stage_bytes =
      (to_int(cdiv(params.a.rows, 8)) * 8 + tiling.columns) * kKBlockBytes * tile.k_blocks;
  const auto stages_in = [&](int budget, int staging_tiles) {
    return std::min((budget - staging_tiles * staging_bytes) / (stage_bytes + kBarrierBytes),
                    kMostStages);
  };
  // Where DRAM is the limit, room for a block of the next kernel is worth more than more stages.
  // The driver keeps 1 KiB for each block.
  const int half = (gpu.shared_bytes - 1024) / 2;
  const int in_flight = stages_in(half, 1) * (tile.swapped ? tiling.rows : tiling.columns) *
                        kKBlockBytes * tile.k_blocks;
  const bool read_once = tile.swapped ? problem.n() <= tiling.columns : problem.m() <= tiling.rows;
  const bool leaves_room = tile.warpgroups == 1 && read_once && in_flight >= kEnoughInFlight;
  const int budget = leaves_room ? half : gpu.shared_bytes;

  params.stages = stages_in(budget, 1);
  params.staging_tiles = tile.swapped && !tile.stores_by_warpgroup() ? 1 : 4;
  while (stages_in(budget, params.staging_tiles) < params.stages) params.staging_tiles /= 2;
  const int partial_bytes = tiling.split_k > 1 ? 4 * tile.m * tile.n : 0;
  params.staging_offset = std::max(params.stages * stage_bytes, partial_bytes);
  return params.staging_offset + params.staging_tiles * staging_bytes +
         params.stages * kBarrierBytes;
}

/// A box has 128 bytes along the tensor's dense `axis`, and `lines` along the other.
void encode_map(KernletTensorMap& map, const TensorArg& tensor, int axis, int lines) {
  const int other = kRow + kColumn - axis;
  const std::uint32_t item = size_of(dtype_of(tensor));
  const auto wide = [](long long value) { return static_cast<cuuint64_t>(value); };
  const cuuint64_t sizes[] = {wide(tensor.sizes[axis]), wide(tensor.sizes[other]),
                              tensor.strides[kBatch] == 0 ? 1 : wide(tensor.sizes[kBatch])};
  const cuuint64_t strides[] = {wide(tensor.strides[other]) * item,
                                wide(tensor.strides[kBatch]) * item};
  const cuuint32_t box[] = {kKBlockBytes / item, static_cast<cuuint32_t>(lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const CUtensorMapDataType type = item == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : item == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                               : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  // A staged copy has no memory yet. Each launch replaces the address.
  alignas(256) static std::byte nowhere;
  check(encode_tensor_map(reinterpret_cast<CUtensorMap*>(&map), type, 3,
                          tensor.data ? tensor.data : &nowhere, sizes, strides, box, steps,
                          CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                          CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeTiled", "a GEMM");
}

void set_address(KernletTensorMap& map, const TensorArg& tensor) {
  check(driver().cuTensorMapReplaceAddress(reinterpret_cast<CUtensorMap*>(&map), tensor.data),
        "cuTensorMapReplaceAddress", "a GEMM");
}

}  // namespace

HopperArguments::HopperArguments(const Tiling& tiling, const GemmProblem& problem,
                                 const GpuInfo& gpu) {
  const TileConfig& tile = tiling.tile;
  params.multicast = tiling.cluster_m > 1   ? KernletMulticast::B
                     : tiling.cluster_n > 1 ? KernletMulticast::A
                                            : KernletMulticast::None;
  params.split_k = divisor(tiling.split_k);
  params.k_tiles = to_int(k_tiles_of(tile, problem));
  params.a = tiled_axis(problem.m(), tiling.rows, problem.a().k_major, tiling.cluster_n);
  params.b = tiled_axis(problem.n(), tiling.columns / problem.weights(), problem.b().k_major,
                        tiling.cluster_m);
  config = {.grid = {tiling.cluster(), schedule_tiles(params, tiling, problem, gpu)},
            .block = 128 * tile.warpgroups + (tile.warpgroups > 1 ? 128 : 32),
            .shared_bytes = divide_shared_memory(params, tiling, problem, gpu),
            .programmatic = true};
  if (tiling.cluster() > 1) config.cluster = tiling.cluster();

  for (int i = 0; i <= problem.weights(); ++i) {
    const Matrix& matrix = problem.matrices[i];
    const KernletTiledAxis& axis = i == 0 ? params.a : params.b;
    const int sharers = i == 0 ? tiling.cluster_n : tiling.cluster_m;
    params.batch_steps[i] = matrix.values.strides[kBatch] != 0;
    encode_map(inputs.maps[i][0], matrix.values, matrix.dense_axis(),
               (matrix.k_major ? axis.rows : 64) / sharers);
    if (axis.last_rows != axis.rows)
      encode_map(inputs.maps[i][1], matrix.values, kColumn, axis.last_rows / sharers);
  }
  const TensorArg out = tile.swapped ? transposed(problem.out()) : problem.out();
  params.tma_store = (!tile.swapped || tile.stores_by_warpgroup()) && out.strides[kColumn] == 1 &&
                     alignment_of(out, kColumn) == 16;
  if (params.tma_store) encode_map(params.out, out, kColumn, kStagingRows);
}

void HopperArguments::set_addresses(const GemmProblem& problem, bool swapped) {
  for (int i = 0; i <= problem.weights(); ++i) {
    const TensorArg& values = problem.matrices[swapped ? 1 - i : i].values;
    const KernletTiledAxis& axis = i == 0 ? params.a : params.b;
    set_address(inputs.maps[i][0], values);
    if (axis.last_rows != axis.rows) set_address(inputs.maps[i][1], values);
  }
  if (params.tma_store) set_address(params.out, problem.out());
}

}  // namespace kernlet::detail
