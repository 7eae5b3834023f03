#include "gemm/plan/cost_model.h"

#include <cmath>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

double real(std::int64_t value) { return static_cast<double>(value); }

/// A smooth maximum, a little above the largest: limits that are close get in each other's way.
double slowest(double a, double b, double c) {
  const auto fourth = [](double x) { return x * x * (x * x); };
  return std::sqrt(std::sqrt(fourth(a) + fourth(b) + fourth(c)));
}

/// For each item of the output, to read the operands that have as many.
double clocks_to_read(const TileConfig& tile, const GemmProblem& problem, const CostConstants& c) {
  double bytes = 0;
  for (const auto& [tensor, role] : problem.operands)
    bytes += role == Role::PerItem ? size_of(dtype_of(tensor)) : 0;
  if (!tile.ping_pong) return c.operand * bytes;
  return bytes * (tile.n > 160   ? c.operand_ping_pong_wide
                  : tile.n > 128 ? c.operand_ping_pong_160
                                 : c.operand_ping_pong);
}

}  // namespace

double estimate_clocks(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu,
                       const CostConstants& constants) {
  const CostConstants& c = constants;
  const TileConfig& tile = tiling.tile;
  const double blocks = real(blocks_of(tiling, problem));
  const double waves = real(waves_of(tiling, problem, gpu));
  const double item = problem.item_bytes();
  const double k_blocks = real(cdiv(k_tiles_of(tile, problem), tiling.split_k) * tile.k_blocks);
  // These are of the caller's problem, in which B holds the weights.
  const double m = real(tile.swapped ? problem.n() : problem.m());
  const double n = real(tile.swapped ? problem.m() : problem.n());
  const double rows = std::min<double>(tile.swapped ? tiling.columns : tiling.rows, m);
  const double columns = tile.swapped ? tiling.rows : tiling.columns;
  const double tiles_m = std::ceil(m / rows);

  // A k-block waits for the tensor cores, for its rows to arrive, or for the producer.
  const double mma = std::max(tile.m * tiling.columns / 32.0 *
                                  (item == 1 && tile.warpgroups == 1 ? c.fp8_single_warpgroup : 1),
                              c.shared_read * tile.m / 64 * (64 + tiling.columns));
  const double mainloop =
      k_blocks * slowest(mma, c.receive * (rows + columns), c.k_block + c.stage / tile.k_blocks);
  const double epilogue =
      (c.epilogue * problem.epilogue_clocks + clocks_to_read(tile, problem, c)) * tile.m * tile.n /
      problem.weights();
  const double busiest = tile.ping_pong ? mainloop + (waves - 1) * std::max(mainloop, epilogue) +
                                              c.last_epilogue * epilogue
                                        : waves * (mainloop + epilogue);
  const double idle = 1 - blocks / gpu.resident_blocks[1] / waves;
  const double compute = busiest * (1 - c.idle_speedup * idle);

  const bool multicasts = tiling.cluster_m * tiling.cluster_n > 1;
  const double of_a = m / tiles_m / tiling.sharing_a();
  const double of_b = columns / tiling.sharing_b();
  double l2_b = multicasts || tiles_m == 1 ? 1 : tile.swapped ? c.l2_b_swapped : c.l2_b;
  if (tile.ping_pong && tiling.sharing_a() > 1 && tiles_m > 1) l2_b = c.l2_b_ping_pong;
  const double l2 = blocks * k_blocks * (c.l2_a * of_a + l2_b * of_b) / c.l2_rows;
  const double power = blocks * k_blocks * (of_a + of_b) / c.power_rows;
  const double k = real(problem.k()) * item;
  const double dram =
      real(problem.batch()) * (n * problem.weights() * k + m * (k / 2 + n)) / c.dram_bytes;

  const double start = c.start_row * (rows + columns) + (multicasts ? c.start_cluster : 0) +
                       (tile.swapped ? c.start_swapped : 0);
  const double reduce = tiling.split_k == 1 ? 0 : c.reduce + c.reduce_item * rows * columns;
  return slowest(compute, l2, dram) + power + start + reduce;
}

}  // namespace kernlet::detail
