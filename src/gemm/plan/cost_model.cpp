#include "gemm/plan/cost_model.h"

#include <algorithm>
#include <cmath>

#include "gemm/plan/strips.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

double real(std::int64_t value) { return static_cast<double>(value); }

/// The clocks of mma.sync over those of Hopper's WGMMA, for the same work. They follow from the
/// peak rates. GeForce cards are slower still, which changes few choices.
double slowdown_of_mma_sync(int capability) {
  return capability == 80 || capability == 87 ? 2 : capability >= 90 && capability < 120 ? 1.6 : 4;
}

/// A smooth maximum, a little above the largest: limits that are close get in each other's way.
template <class... Limits>
double slowest(Limits... limits) {
  return std::sqrt(std::sqrt((... + (limits * limits * (limits * limits)))));
}

/// How a block loads A, or B.
struct Loads {
  /// In each k-block.
  double rows;
  /// The part of them that it requests itself, in clocks.
  double requests;
  /// Those that reach L2.
  double from_l2;
};

class Estimate {
 public:
  Estimate(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
           const CostConstants& constants)
      : plan_(plan),
        tiling_(plan.tiling),
        tile_(plan.tiling.tile),
        problem_(problem),
        gpu_(gpu),
        c_(constants),
        counts_(tiling_, problem, gpu),
        k_tiles_(k_tiles_of(tile_, problem)),
        rows_(real(std::min<std::int64_t>(tiling_.rows, problem.m()))),
        columns_(real(std::min<std::int64_t>(tiling_.columns / problem.weights(), problem.n()))),
        strip_height_(plan.family == KernelFamily::Hopper
                          ? hopper_strip_height(tiling_, problem, counts_)
                          : square_strip_height(tiling_, counts_)),
        wave_(real(std::min(counts_.all, counts_.resident))),
        wave_height_(
            std::max(real(strip_height_), wave_ / real(counts_.along_n * problem.batch()))),
        a_(loads(problem.a(), 1, tiling_.rows, tiling_.cluster_n,
                 wave_height_ * tiling_.cluster_m)),
        b_(loads(problem.b(), problem.weights(), tiling_.columns, tiling_.cluster_m,
                 std::max(wave_ / wave_height_, 1.0) * tiling_.cluster_n)) {}

  double total() const {
    // The k-blocks of all the blocks together.
    const double k_blocks =
        real(counts_.all * tiling_.cluster_m * tiling_.cluster_n * k_tiles_ * tile_.k_blocks);
    const double l2_rows = k_blocks * (a_.from_l2 + b_.from_l2);
    const double memory = dram();
    const double work = slowest(std::max(busiest_block(), l2_rows / c_.l2_rows), memory);
    const double power = (k_blocks * (c_.power_mma * mma() + c_.power_shared * shared_rows()) +
                          c_.power_l2 * l2_rows) /
                         gpu_.multiprocessors;
    return start() + work + power + c_.power_dram * memory + finish();
  }

 private:
  /// `distinct` counts the different tiles of the matrix that a wave reads.
  Loads loads(const Matrix& matrix, int count, int tile, int sharers, double distinct) const {
    const std::int64_t size = matrix.values.sizes[kRow];
    const int each = tile / count;
    const int unit = is_cutlass(plan_.family) ? each : matrix.k_major ? 1 : 64;
    const std::int64_t last = (size - 1) % each + 1;
    const double outside =
        plan_.family == KernelFamily::Hopper ? 0 : real(cdiv(last, unit) * unit - last);
    const double rows = count * (matrix.is_packed() ? 0.25 : 1) *
                        real(cdiv(std::min<std::int64_t>(size, each), unit) * unit);

    const std::int64_t pitch =
        matrix.values.strides[matrix.k_major ? kRow : kColumn] * size_of(matrix.dtype());
    const bool misaligned =
        pitch % kKBlockBytes != 0 || (!matrix.k_major && each % 64 != 0 && size > each);
    const bool is_a = &matrix == &problem_.a();
    const bool is_weight = is_a == tile_.swapped;
    const double requested = rows * (misaligned ? 1 + c_.misaligned : 1) / sharers;
    const bool gathers = matrix.gather.data && !is_ampere();
    // Requests for different parts of a cache line wait for each other, and many blocks may ask.
    const double others_in_line = std::max(kKBlockBytes / std::max(real(pitch), 16.0) - 1, 0.0);
    const double readers = wave_ * tiling_.cluster_m * tiling_.cluster_n / distinct;
    const double per_row = (gathers ? c_.gather : c_.request) * (is_weight ? c_.cold : 1) *
                               (matrix.k_major ? 1
                                : is_a         ? c_.mn_major_a
                                               : c_.mn_major_b) +
                           c_.shared_line * others_in_line * readers / gpu_.multiprocessors;
    // A block meets the matrix's edge in only some of its waves.
    const double edge = outside > 0 ? c_.ragged_box + c_.outside * outside : 0;
    const double edge_waves = real(std::min(cdiv(size, each), counts_.waves));

    const double reaching_l2 = gathers || sharers > 1 ? 1 : unmerged(is_a, distinct);
    return {rows, per_row * requested + edge / edge_waves / sharers, requested * reaching_l2};
  }

  /// The fraction of a block's requests that do not merge with its neighbours' on the way to L2.
  double unmerged(bool is_a, double distinct) const {
    if (plan_.family == KernelFamily::Hopper && tiling_.cluster() == 1) {
      const auto [of_a, of_b] = tiles_of_neighbours(strip_height_, counts_);
      const double later_waves = real(counts_.waves - 1);
      const double odds =
          c_.out_of_step + c_.drift * later_waves +
          (problem_.is_compound() ? c_.drift_compound * std::min(later_waves, 2.0) : 0);
      return std::lerp((is_a ? of_a : of_b) / kNeighbours, 1.0, odds / (1 + odds));
    }
    const double neighbours = tiling_.cluster() > 1 ? c_.neighbours_clusters
                              : is_a                ? c_.neighbours
                                                    : c_.neighbours_b;
    distinct *= tiling_.split_k * (counts_.sliced == counts_.all ? tiling_.k_slices : 1);
    return distinct / (distinct + neighbours - 1);
  }

  /// Clocks of the tensor cores for a k-block.
  double mma() const {
    return tile_.m * tiling_.columns / 32.0 *
           (is_ampere() ? slowdown_of_mma_sync(gpu_.capability) : 1);
  }
  bool is_ampere() const { return plan_.family == KernelFamily::Ampere; }
  double shared_rows() const {
    if (is_ampere()) {
      const int weights = problem_.weights();
      const double columns = weights * columns_of_warp(plan_.family, tile_, weights, decodes());
      const double warps = 4 * tile_.warpgroups;
      return tile_.m * tile_.n / columns + warps * columns * (decodes() ? 0.25 : 1) + a_.rows +
             b_.rows;
    }
    if (decodes()) return tiling_.columns / 64.0 * (16 + tile_.m);
    return tile_.m / 64.0 * (64 + tiling_.columns);
  }
  bool decodes() const { return problem_.b().is_packed(); }
  /// It also delays the warpgroup's own MMAs.
  double decode(int blocks) const {
    if (!decodes()) return 0;
    const gemm::Encoding& encoding = problem_.b().encoding;
    const bool takes_one_fma = encoding.format == gemm::Format::Int4 && !encoding.has_zero_points &&
                               problem_.a().dtype() == DType::BFloat16;
    const double own =
        (takes_one_fma ? c_.decode_fma : c_.decode) * tiling_.columns / 128 + c_.decode_mma * mma();
    return own +
           (tile_.warpgroups * blocks == 1 ? c_.decode_alone + c_.decode_mma_alone * mma() : 0);
  }

  /// With block scales, a warpgroup's MMAs and its promotions take turns.
  double promotion(int blocks) const {
    if (!scales_blocks()) return 0;
    const int pieces = tile_.n > 192 ? 2 : 1;
    return (mma() / tile_.warpgroups + c_.promotion_column * tile_.n +
            c_.promotion * pieces / tile_.k_blocks) /
           blocks;
  }
  bool scales_blocks() const {
    return std::ranges::any_of(problem_.matrices, [](const Matrix& matrix) {
      return matrix.scales && !matrix.is_packed() && matrix.scales->log_columns == kLogBlock;
    });
  }

  double k_block() const {
    const int blocks = counts_.waves > 1 ? plan_.occupancy : 1;
    const bool alone = tile_.warpgroups * blocks == 1 || tile_.ping_pong;
    const double factor = alone && (is_ampere() || (problem_.item_bytes() == 1 && !scales_blocks()))
                              ? c_.one_warpgroup
                              : 1;
    const double gap = alone && tile_.swapped ? c_.mma_gap_swapped : 0;
    const double readers = real(tile_.swapped ? counts_.along_n : counts_.along_m);
    const double latency = c_.latency + c_.latency_cold / readers;
    return slowest(mma() * factor + gap, decode(blocks), promotion(blocks),
                   c_.shared_read * shared_rows(), a_.requests + b_.requests,
                   c_.k_block + c_.stage / tile_.k_blocks,
                   // A pipeline that holds all of K never waits for a free stage.
                   plan_.stages >= deepest()
                       ? 0
                       : latency / (std::max(plan_.stages - 1, 1) * tile_.k_blocks * blocks));
  }

  /// The k-tiles of a block's longest work item.
  std::int64_t deepest() const {
    if (counts_.waves > 1) return k_tiles_ * counts_.waves;
    return cdiv(k_tiles_, std::int64_t{tiling_.split_k} * tiling_.k_slices);
  }

  double epilogue() const {
    const bool alone = tile_.ping_pong || tile_.warpgroups == 1;
    const double bands = tile_.m / 64.0 / (tile_.ping_pong ? 1 : tile_.warpgroups);
    const double per_byte = bands * tile_.n > 256 ? c_.operand_wide
                            : tile_.ping_pong     ? c_.operand_ping_pong
                                                  : c_.operand;
    double per_item = (alone ? c_.math_alone : c_.math) * problem_.epilogue_clocks;
    for (const auto& [tensor, role] : problem_.operands) {
      if (role == Role::PerItem) per_item += per_byte * real(size_of(dtype_of(tensor)));
    }
    const int columns = tiling_.columns / problem_.weights();
    if (decodes()) per_item += c_.decoded_item;
    if (problem_.is_compound()) {
      per_item += c_.compound_item * real(std::ssize(problem_.outputs));
      per_item *= c_.compound + c_.compound_unrolled * bands * tile_.n / 256;
    }
    const double work = per_item * tile_.m * columns + c_.store * rows_ * columns_;
    if (tile_.is_narrow(problem_.weights())) {
      return work + bands * columns_ *
                        (tile_.swapped ? c_.swapped_column : c_.direct_column * rows_ / tile_.m);
    }
    const double staged = work + bands * c_.staged_column * columns;
    if (!tile_.swapped) return staged + (columns % 64 != 0 ? bands * c_.ragged_columns : 0);
    return staged + c_.transpose * rows_ * columns_ + (tiling_.rows % 64 != 0 ? c_.ragged_rows : 0);
  }

  /// Up to its last epilogue.
  double busiest_block() const {
    const double k_tile = k_block() * tile_.k_blocks;
    const double whole = real(cdiv(counts_.all - counts_.sliced, counts_.resident));
    const double slices = real(cdiv(counts_.sliced * tiling_.k_slices, counts_.resident));
    const double begin = is_ampere() && plan_.occupancy == 1 ? c_.work_item_alone : c_.work_item;
    const double mainloop = begin + k_tile * real(cdiv(k_tiles_, tiling_.split_k));
    const double slice = begin + k_tile * real(cdiv(k_tiles_, tiling_.k_slices)) +
                         c_.partial_store * rows_ * columns_;
    if (slices > 0) return whole * (mainloop + epilogue()) + slices * slice;
    const double turn = tile_.ping_pong ? std::max(mainloop + c_.hidden_epilogue * epilogue(),
                                                   (mainloop + epilogue()) / 2)
                                        : mainloop + epilogue();
    return (whole - 1) * turn + mainloop;
  }

  double dram() const {
    const double line = real(problem_.k() * problem_.item_bytes() * problem_.batch());
    const double a = line * real(problem_.m());
    const double b = line * real(problem_.n() * problem_.weights()) * (decodes() ? 0.25 : 1);
    const double activations = tile_.swapped ? b : a;
    const double once = a + b - activations * std::max(1 - activations / kCachedBytes, 0.0);
    const double wave = wave_height_ * tiling_.cluster_m * a_.rows +
                        wave_ / wave_height_ * tiling_.cluster_n * b_.rows;
    const double by_waves = real(counts_.all) / wave_ * wave * line / real(problem_.batch());
    const double again = std::max(by_waves - a - b, 0.0) * std::min((a + b) / kCachedBytes, 1.0);
    double result = 0;
    for (const auto& [out, shape, scales] : problem_.outputs)
      result +=
          real(out.sizes[kBatch] * out.sizes[kRow] * out.sizes[kColumn] * size_of(dtype_of(out)));
    return c_.dram * (once + c_.dram_again * again + c_.dram_result * result) /
           gpu_.dram_bytes_per_clock;
  }

  double start() const {
    return c_.start + (tiling_.cluster() > 1 ? c_.start_cluster : 0) +
           (tile_.swapped ? c_.start_swapped : 0) + c_.start_warpgroup * tile_.warpgroups +
           c_.start_stage * plan_.stages + c_.start_row * (a_.rows + b_.rows) * tile_.k_blocks;
  }

  /// After the last MMA.
  double finish() const {
    const double items = rows_ * columns_ * problem_.weights();
    if (tiling_.k_slices > 1) {
      const double parts = real(counts_.sliced * tiling_.k_slices * tiling_.cluster());
      return c_.fixup + c_.fixup_slice * std::sqrt(tiling_.k_slices) +
             c_.fixup_byte * parts * items * sizeof(float);
    }
    if (tiling_.split_k == 1) return c_.last_epilogue * epilogue();
    return c_.reduce + c_.reduce_part * tiling_.split_k + c_.reduce_item * items +
           (tile_.stores_by_warpgroup() ? c_.reduce_swapped : 0) + c_.last_epilogue * epilogue();
  }

  const GemmPlan& plan_;
  const Tiling& tiling_;
  const TileConfig& tile_;
  const GemmProblem& problem_;
  const GpuInfo& gpu_;
  const CostConstants& c_;
  TileCounts counts_;
  std::int64_t k_tiles_;
  /// Of a tile's results.
  double rows_, columns_;
  std::int64_t strip_height_;
  /// The cluster tiles that run together: in all, and along M.
  double wave_, wave_height_;
  Loads a_, b_;
};

/// A batch of equal dense GEMMs, one for each group that is likely to have any rows. Each is
/// `share` times as large as the mean one.
GemmProblem typical_batch(GemmProblem problem, double share) {
  const double groups = problem.groups.ends.size;
  const double rows = real(problem.groups.rows);
  const double used =
      problem.groups_rows() ? std::max(-groups * std::expm1(-rows / groups), 1.0) : groups;
  const auto each = static_cast<std::int64_t>(std::ceil(share * rows / used));
  problem.sizes[kBatch] = std::llround(used);
  if (problem.groups_rows()) {
    problem.sizes[kRow] = problem.matrices[0].values.sizes[kRow] = each;
  } else {
    for (Matrix& matrix : problem.matrices) matrix.values.sizes[kColumn] = each;
  }
  problem.grouping = Grouping::kNone;
  return problem;
}

}  // namespace

double estimate_clocks(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
                       const CostConstants& constants) {
  if (!problem.is_grouped()) return Estimate(plan, problem, gpu, constants).total();
  // The host never sees the groups' sizes. These stand for uneven routing, and their mean is 1.
  constexpr double kShares[] = {0.4, 0.8, 1.1, 1.7};
  double sum = 0;
  for (const double share : kShares)
    sum += Estimate(plan, typical_batch(problem, share), gpu, constants).total();
  return sum / std::size(kShares);
}

}  // namespace kernlet::detail
