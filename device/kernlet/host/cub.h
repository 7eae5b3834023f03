// CUB's collectives that kernels use most: reductions, scans, loads and stores.
#pragma once

// clang-format off
#include <kernlet/host/cub/types.h>
#include <kernlet/host/cub/collective.h>
#include <kernlet/host/cub/block_io.h>
// clang-format on
