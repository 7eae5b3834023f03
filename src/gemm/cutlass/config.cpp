#include "gemm/cutlass/config.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace kernlet::detail {

namespace {

constexpr std::int64_t kMultiprocessors = 132;

// K is in bytes here. FP8 keeps two sets of sums, which leaves no registers for the last three.
constexpr Tile kHopperTiles[] = {
    {64, 64, 256, 2, 1, true},    {64, 64, 256, 1, 2, true},   {64, 128, 256, 1, 1, true},
    {128, 128, 128, 2, 1, false}, {128, 128, 128, 2, 1, true}, {128, 192, 128, 2, 1, false},
    {128, 256, 128, 2, 1, false},
};
constexpr std::size_t kTilesForFp8 = 4;

std::int64_t padded_tiles(std::int64_t size, int tile, int cluster) {
  return cdiv(cdiv(size, tile), cluster) * cluster;
}

/// In clocks. Each 32 bytes of K wait for the tensor cores or for shared memory, whichever takes
/// longer, and a little for L2. Ping-pong hides the epilogue behind the next tile, at half the
/// speed.
double cost(const Tile& tile, const Problem& problem, double clocks_per_item) {
  if (tile.cluster_m > 1 && problem.m() <= tile.m) return HUGE_VAL;
  const std::int64_t tiles = problem.batch() * padded_tiles(problem.m(), tile.m, tile.cluster_m) *
                             padded_tiles(problem.n(), tile.n, tile.cluster_n);
  const auto waves = static_cast<double>(cdiv(tiles, kMultiprocessors));
  const auto steps = static_cast<double>(problem.k() * size_of(dtype_of(problem.a))) / 32;
  const double fetch = 1.0 * tile.m / tile.cluster_n + 1.0 * tile.n / tile.cluster_m;
  const double loop =
      steps * (std::max(tile.m * tile.n / 128.0, 0.4 * (tile.m + tile.n)) + 0.12 * fetch);
  const double epilogue = tile.m * tile.n * clocks_per_item;
  if (!tile.ping_pong) return waves * (loop + epilogue);
  return loop + (waves - 1) * std::max(loop, 2 * epilogue) + 2 * epilogue;
}

Config choose_hopper(const Problem& problem, double clocks_per_item) {
  const auto item = static_cast<int>(size_of(dtype_of(problem.a)));
  const auto tiles =
      std::span(kHopperTiles).first(item == 1 ? kTilesForFp8 : std::size(kHopperTiles));
  Config config{*std::ranges::min_element(
      tiles, {}, [&](const Tile& tile) { return cost(tile, problem, clocks_per_item); })};
  config.tile.k /= item;
  const std::int64_t down = cdiv(problem.m(), config.tile.m * config.tile.cluster_m);
  const std::int64_t across = cdiv(problem.n(), config.tile.n * config.tile.cluster_n);
  config.along_m = problem.m() <= problem.n();
  // CUTLASS would pad both counts to a multiple of the strip, and run the empty tiles.
  while (config.strip * config.tile.n < 1024 && config.strip < 8 &&
         (down | across) % (2 * config.strip) == 0)
    config.strip *= 2;
  return config;
}

}  // namespace

Family choose_family(const Problem& problem, const gemm::Options& options, int capability) {
  if (dtype_of(problem.a) == DType::Float32 && !options.tf32) return Family::Simt;
  if (options.engine == gemm::Engine::CutlassSm80 || capability < 89) return Family::Sm80;
  return options.engine == gemm::Engine::CutlassSm89 || capability != 90 ? Family::Sm89
                                                                         : Family::Sm90;
}

Demands demands_of(Family family, const Problem& problem) {
  const std::uint32_t item = size_of(dtype_of(problem.a));
  if (family == Family::Simt) return {4, false, false};
  return {.alignment = 16, .only_along_k = item != 2, .widen = item == 1 && family == Family::Sm80};
}

Config choose_config(Family family, const Problem& problem, double clocks_per_item) {
  if (family == Family::Sm90) return choose_hopper(problem, clocks_per_item);
  const bool fills_the_gpu =
      problem.batch() * cdiv(problem.m(), 128) * cdiv(problem.n(), 128) >= 64;
  const int size = fills_the_gpu && problem.m() > 64 && problem.n() > 64 ? 128 : 64;
  return {{size, size, 0}, static_cast<int>(std::min<std::int64_t>(cdiv(problem.n(), size), 8))};
}

}  // namespace kernlet::detail
