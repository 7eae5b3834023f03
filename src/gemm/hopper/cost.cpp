#include "gemm/hopper/cost.h"

#include <algorithm>
#include <cmath>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// The blocks that run at once, for each size of cluster. A cluster must fit in one of the chip's
/// groups of multiprocessors, which leaves some over.
constexpr std::int64_t kCapacity[] = {0, 132, 132, 117, 120, 0, 102, 0, 120};

double real(std::int64_t value) { return static_cast<double>(value); }

std::int64_t blocks_of(const HopperPlan& plan, const Problem& problem) {
  return problem.batch() * cdiv(problem.m(), plan.unit_rows()) *
         cdiv(problem.n() * problem.weights, plan.unit_width()) * plan.cluster();
}

/// A little more than the largest: limits that are close get in each other's way.
double slowest(double a, double b, double c) {
  const auto fourth = [](double x) { return x * x * (x * x); };
  return std::sqrt(std::sqrt(fourth(a) + fourth(b) + fourth(c)));
}

/// For each item of the output, to read the operands that have as many.
double clocks_to_read(const HopperTile& tile, const Problem& problem) {
  double bytes = 0;
  for (std::size_t i = 0; i < problem.operand_count; ++i) {
    const TensorArg& operand = problem.operands[i];
    if (problem.roles[i] == Role::PerItem) bytes += size_of(dtype_of(operand));
  }
  if (!tile.ping_pong) return 0.11 * bytes;
  // Half as many warps read. Beside the widest sums, they also run out of registers.
  return (tile.width > 160 ? 0.36 : tile.width > 128 ? 0.25 : 0.22) * bytes;
}

}  // namespace

std::int64_t waves_of(const HopperPlan& plan, const Problem& problem) {
  return cdiv(blocks_of(plan, problem), kCapacity[plan.cluster()]);
}

// The constants were fitted to rank plans, on over 800 shapes.
double cost_of(const HopperPlan& plan, const Problem& problem, double clocks_per_item) {
  const HopperTile& tile = plan.tile;
  const double blocks = real(blocks_of(plan, problem));
  const double waves = real(waves_of(plan, problem));
  const double item = size_of(dtype_of(problem.a));
  const double depth = real(cdiv(steps_of(tile, problem), plan.split) * tile.blocks);
  // These are of the caller's product, in which B holds the weights.
  const double m = real(tile.swapped ? problem.n() : problem.m());
  const double n = real(tile.swapped ? problem.m() : problem.n());
  const double rows = std::min<double>(tile.swapped ? plan.width : plan.rows, m);
  const double columns = tile.swapped ? plan.rows : plan.width;
  const double down = std::ceil(m / rows);

  // One multiprocessor's 128 bytes of K: the tensor cores or their reads of shared memory, the rows
  // that come in, the loader's code.
  const double multiply =
      std::max(tile.m * plan.width / 32.0 * (item == 1 && tile.groups == 1 ? 1.73 : 1),
               0.93 * tile.m / 64 * (64 + plan.width));
  const double loop = depth * slowest(multiply, 1.76 * (rows + columns), 81 + 73.0 / tile.blocks);
  const double epilogue = (3.6 * clocks_per_item + clocks_to_read(tile, problem)) * tile.m *
                          tile.width / problem.weights;
  const double busiest = tile.ping_pong
                             ? loop + (waves - 1) * std::max(loop, epilogue) + 1.2 * epilogue
                             : waves * (loop + epilogue);
  // Idle multiprocessors leave power for the others.
  const double work = busiest * (0.88 + 0.12 * blocks / real(kCapacity[1]) / waves);

  // Neighbours that want the same weights get part of a pair's saving without asking.
  const bool paired = plan.pairing != KernletPairing::None;
  const double of_a = m / down / (paired && !plan.shares_weights() ? 2 : 1);
  const double of_b = columns / (plan.shares_weights() ? 2 : 1);
  double near = paired || down == 1 ? 1 : tile.swapped ? 0.87 : 0.72;
  // So do ping-pong pairs that share A, which then save on both operands.
  if (tile.ping_pong && paired && !plan.shares_weights() && down > 1) near = 0.58;
  const double from_l2 = blocks * depth * (0.194 * of_a + near * of_b) / 36;
  const double power = blocks * depth * (of_a + of_b) / 2000;
  const double k = real(problem.k()) * item;
  const double from_memory =
      real(problem.batch()) * (n * problem.weights * k + m * (k / 2 + n)) / 2000;

  const double start = 9.8 * (rows + columns) + (paired ? 400 : 0) + (tile.swapped ? 255 : 0);
  const double meeting = plan.split == 1 ? 0 : 1000 + 0.64 * rows * columns;
  return slowest(work, from_l2, from_memory) + power + start + meeting;
}

}  // namespace kernlet::detail
