#include "gemm/fixup.h"

#include "base/text.h"
#include "gemm/epilogue_source.h"

namespace kernlet::detail {
namespace {

/// The kernel's blocks start while the first kernel runs, on the few multiprocessors that have
/// room. They ask for this much shared memory, and use none of it, so that at most three share one.
constexpr int kSpreadingBytes = 56 * 1024;

}  // namespace

Kernel fixup_kernel(const gemm::Epilogue& epilogue, const GemmTypes& types) {
  const std::string name = kernel_name(epilogue, "fixup");
  return {include_kernel("scheduler/fixup.cuh", name) + epilogue_source(epilogue, types),
          cat("kernlet::gemm::", name, "<Fused>")};
}

std::shared_ptr<void> Fixup::workspace(const LaunchContext& context) const {
  if (!kernel_) return nullptr;
  const std::size_t tile_bytes = sizeof(float) * tiling_.tile.m * tiling_.tile.n;
  return context.small_workspace(tile_bytes * tiling_.cluster() *
                                 (schedule_.work_items - schedule_.whole_tiles));
}

void Fixup::launch(const void* partials, const GemmProblem& problem,
                   const LaunchContext& context) const {
  if (!kernel_) return;
  const TileConfig& tile = tiling_.tile;
  const KernletPartials layout{partials, tile.m, tile.n, tile.swapped};
  const EpilogueParameter epilogue(problem);
  const auto rows = std::min<std::int64_t>(tiling_.rows, tile.swapped ? problem.n() : problem.m());
  const std::int64_t tiles = std::int64_t{schedule_.sliced_tiles.value} * tiling_.cluster();
  const Dim3 grid(cdiv(tiling_.columns, 64), cdiv(rows, 16), tiles);
  context.launch(*kernel_,
                 {.grid = grid,
                  .block = 256,
                  .shared_bytes = kSpreadingBytes,
                  .programmatic = context.gpu().capability >= 90},
                 {Argument::by_value(schedule_), Argument::by_value(layout),
                  Argument::bytes(epilogue.bytes())});
}

}  // namespace kernlet::detail
