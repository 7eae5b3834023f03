#pragma once

#include <cstdint>

#include "cache/folder.h"

namespace kernlet::detail {

/// Notes a new entry's size, and removes the least recently used entries if the cache is full.
void keep_within_limit(const CacheFolder& folder, std::uint64_t added);

}  // namespace kernlet::detail
