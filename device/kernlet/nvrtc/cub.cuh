// <cub/cub.cuh> for NVRTC: the parts of CUB that run inside a kernel. The real header also brings
// in the device-wide algorithms, which are host code.
#pragma once

// Before CUDA 12.9, these two bring host code if another header has defined THRUST_VERSION.
#include <cub/block/block_load.cuh>
#include <cub/warp/warp_load.cuh>
// The rest.
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/thread/thread_operators.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
