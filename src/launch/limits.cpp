#include "launch/limits.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

using detail::cat;

constexpr Dim3 kLargestGrid(0x7fffffff, 65535, 65535);
constexpr Dim3 kLargestBlock(1024, 1024, 64);
constexpr std::int64_t kMostThreads = 1024;
constexpr std::int64_t kMostBlocksInCluster = 16;

bool within(const Dim3& size, std::int64_t least, const Dim3& most) {
  return size.x >= least && size.y >= least && size.z >= least && size.x <= most.x &&
         size.y <= most.y && size.z <= most.z;
}

[[noreturn, gnu::cold]] void refuse_grid(std::string_view kernel, const Dim3& grid) {
  throw ArgumentValueError(
      cat(kernel, ": the grid ", grid.to_string(), " is out of range. Sizes go ", "from 0 to ",
          kLargestGrid.to_string(), "; put the longest axis first, or loop inside the kernel."));
}

[[noreturn, gnu::cold]] void refuse_block(std::string_view kernel, const Dim3& block) {
  throw ArgumentValueError(cat(kernel, ": the block ", block.to_string(),
                               " is out of range. Sizes ", "go from 1 to ",
                               kLargestBlock.to_string(), ", with at most ", kMostThreads,
                               " threads in all. The grid comes first, then the block."));
}

void validate_cluster(std::string_view kernel, const Dim3& cluster, const Dim3& grid) {
  constexpr Dim3 kLargest(kMostBlocksInCluster, kMostBlocksInCluster, kMostBlocksInCluster);
  if (!within(cluster, 1, kLargest) || cluster.count() > kMostBlocksInCluster) {
    throw ArgumentValueError(cat(kernel, ": the cluster ", cluster.to_string(),
                                 " is out of range. ", "Give it 1 to ", kMostBlocksInCluster,
                                 " blocks in all."));
  }
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    throw ArgumentValueError(cat(kernel, ": the grid ", grid.to_string(), " is not a multiple of ",
                                 "the cluster ", cluster.to_string(), ". Round the grid up."));
  }
}

}  // namespace

std::string Dim3::to_string() const { return cat('(', x, ", ", y, ", ", z, ')'); }

void detail::check_limits(std::string_view kernel, const LaunchConfig& config, const Dim3& grid,
                          const Dim3& block) {
  if (!within(grid, 0, kLargestGrid)) refuse_grid(kernel, grid);
  if (!within(block, 1, kLargestBlock) || block.count() > kMostThreads) refuse_block(kernel, block);
  if (config.shared_bytes < 0) [[unlikely]] {
    throw ArgumentValueError(
        cat(kernel, ": shared_bytes is ", config.shared_bytes, ". Give 0 or more."));
  }
  if (config.cluster) validate_cluster(kernel, *config.cluster, grid);
}

}  // namespace kernlet
