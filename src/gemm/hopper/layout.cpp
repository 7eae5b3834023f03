#include "gemm/hopper/layout.h"

#include <algorithm>
#include <cmath>

#include "cuda/tensor_map_encoding.h"
#include "gemm/pack.h"

namespace kernlet::detail {
namespace {

constexpr int kBlockBytes = 128;
constexpr int kPatchRows = 16;
constexpr int kBarrierBytes = 16;
constexpr int kMostStages = 16;
constexpr int kSharedBytes = 227 * 1024;
constexpr int kHalfSharedBytes = 113 * 1024;
/// Of weights on their way to a multiprocessor, to keep memory busy.
constexpr int kEnoughInFlight = 56 * 1024;

int to_int(std::int64_t value) { return static_cast<int>(value); }

KernletDivisor divisor(unsigned value) { return {value, (1ULL << 63) / value + 1}; }

/// The instructions still read a whole tile's rows. Those that were not loaded give sums that are
/// never stored.
KernletSide side_of(std::int64_t size, int tile, bool along_k, bool shared) {
  const std::int64_t last_start = (size - 1) / tile * tile;
  const int unit = !along_k ? tile : shared ? 2 : 1;
  const int last_rows = to_int(cdiv(size - last_start, unit) * unit);
  return {tile, last_start == 0 ? last_rows : tile, to_int(last_start), last_rows};
}

/// Gives the number of clusters.
int schedule(KernletHopperCall& call, const HopperPlan& plan, const Problem& problem,
             int multiprocessors) {
  const int rows = plan.unit_rows();
  const int width = plan.unit_width();
  const int down = to_int(cdiv(problem.m(), rows));
  call.across = to_int(cdiv(problem.n() * problem.weights, width));
  call.units = down * call.across * to_int(problem.batch());
  // As few as finish in the same number of waves.
  const std::int64_t waves =
      plan.split > 1 ? 1 : cdiv(call.units, std::max(multiprocessors / plan.cluster(), 1));
  const int clusters = to_int(cdiv(call.units, waves));

  const double square = std::sqrt(1.0 * clusters * width / rows);
  const int height = to_int(cdiv(down, std::max(std::lround(down / square), 1L)));
  call.per_batch = divisor(down * call.across);
  call.per_strip = divisor(height * call.across);
  call.height = divisor(height);
  call.last_strip = (down - 1) / height;
  call.last_height = divisor(down - call.last_strip * height);
  return clusters;
}

/// Gives the bytes in all.
int divide_shared_memory(KernletHopperCall& call, const HopperPlan& plan, const Problem& problem) {
  const HopperTile& tile = plan.tile;
  const int patch_bytes = 4 * tile.groups * kPatchRows * kBlockBytes;
  const int stage_bytes =
      (to_int(cdiv(call.a.rows, 8)) * 8 + plan.width) * kBlockBytes * tile.blocks;
  const auto stages_in = [&](int budget, int patches) {
    return std::min((budget - patches * patch_bytes) / (stage_bytes + kBarrierBytes), kMostStages);
  };
  // Where memory is the limit, room for a block of the next kernel is worth more than more stages.
  const int in_flight = stages_in(kHalfSharedBytes, 1) * (tile.swapped ? plan.rows : plan.width) *
                        kBlockBytes * tile.blocks;
  const bool read_once = tile.swapped ? problem.n() <= plan.width : problem.m() <= plan.rows;
  const bool half = tile.groups == 1 && read_once && in_flight >= kEnoughInFlight;
  const int budget = half ? kHalfSharedBytes : kSharedBytes;
  call.stages = stages_in(budget, 1);
  call.patches = tile.swapped && !tile.stores_by_groups() ? 1 : 4;
  while (stages_in(budget, call.patches) < call.stages) call.patches /= 2;
  const int sums_bytes = plan.split > 1 ? 4 * tile.m * tile.width : 0;
  call.patch_offset = std::max(call.stages * stage_bytes, sums_bytes);
  return call.patch_offset + call.patches * patch_bytes + call.stages * kBarrierBytes;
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
  const cuuint32_t box[] = {kBlockBytes / item, static_cast<cuuint32_t>(lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const CUtensorMapDataType type = item == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : item == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                               : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  check(
      encode_tensor_map(reinterpret_cast<CUtensorMap*>(&map), type, 3, tensor.data, sizes, strides,
                        box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                        CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "cuTensorMapEncodeTiled", "a product");
}

void describe(KernletTensorMap& map, const TensorArg& tensor, int axis, int lines, bool same_form) {
  if (!same_form) {
    encode_map(map, tensor, axis, lines);
    return;
  }
  check(driver().cuTensorMapReplaceAddress(reinterpret_cast<CUtensorMap*>(&map), tensor.data),
        "cuTensorMapReplaceAddress", "a product");
}

}  // namespace

HopperLayout::HopperLayout(const HopperPlan& plan, const Problem& problem, int multiprocessors)
    : tile(plan.tile) {
  call.pairing = plan.pairing;
  call.split = divisor(plan.split);
  call.steps = to_int(steps_of(tile, problem));
  call.a =
      side_of(problem.m(), plan.rows, problem.a_along_k, plan.pairing == KernletPairing::SharingA);
  call.b = side_of(problem.n(), plan.width / problem.weights, problem.b_along_k,
                   plan.pairing == KernletPairing::SharingB);
  config = {.grid = {plan.cluster(), schedule(call, plan, problem, multiprocessors)},
            .block = 128 * tile.groups + (tile.groups > 1 ? 128 : 32),
            .shared_bytes = divide_shared_memory(call, plan, problem),
            .programmatic = true};
  if (plan.cluster() > 1) config.cluster = plan.cluster();
}

bool HopperLayout::keeps(Form& form, const TensorArg& tensor) {
  const Form now = {tensor.sizes[kBatch],   tensor.sizes[kRow],   tensor.sizes[kColumn],
                    tensor.strides[kBatch], tensor.strides[kRow], tensor.strides[kColumn]};
  return std::exchange(form, now) == now;
}

void HopperLayout::bind(const Problem& problem) {
  for (int input = 0; input <= problem.weights; ++input) {
    const bool is_a = input == 0;
    const bool given_as_a = is_a != tile.swapped;
    const TensorArg tensor =
        given_as_a ? problem.a : transposed(input < 2 ? problem.b : problem.b2);
    const KernletSide& side = is_a ? call.a : call.b;
    const bool along_k = given_as_a ? problem.a_along_k : problem.b_along_k;
    const int loaders =
        call.pairing == (is_a ? KernletPairing::SharingA : KernletPairing::SharingB) ? 2 : 1;
    call.batch_steps[input] = tensor.strides[kBatch] != 0;
    const bool same_form = keeps(input_forms_[input], tensor);
    describe(inputs.maps[input][0], tensor, along_k ? kColumn : kRow,
             (along_k ? side.rows : 64) / loaders, same_form);
    if (side.last_rows != side.rows)
      describe(inputs.maps[input][1], tensor, kColumn, side.last_rows / loaders, same_form);
  }
  const TensorArg& out = problem.out;
  call.bulk_store = (!tile.swapped || tile.stores_by_groups()) && out.strides[kColumn] == 1 &&
                    is_aligned(out, kColumn, 16);
  if (call.bulk_store) describe(call.out, out, kColumn, kPatchRows, keeps(out_form_, out));
}

}  // namespace kernlet::detail
