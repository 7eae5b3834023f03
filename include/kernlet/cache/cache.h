#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

/// The disk cache that every compile goes through. Its settings are read from the environment at
/// each compile; a bad one is a SetupError.
namespace kernlet::cache {

/// Counts for this process.
struct Stats {
  std::uint64_t compiles = 0;  ///< Compiler runs.
  std::uint64_t hits = 0;      ///< Entries read from disk in place of one.
};
Stats stats();

/// KERNLET_CACHE_DIR, else "kernlet" in the user's cache folder.
std::filesystem::path folder();
/// KERNLET_CACHE_SIZE, in bytes. 0 turns the cache off.
std::uint64_t size_limit();

struct Entry {
  std::filesystem::path path;
  /// What was compiled, and for which target. Empty if this release cannot read the entry.
  std::string label;
  std::uint64_t size;
  double last_used;  ///< In seconds since 1970.
};
/// The most recently used first.
std::vector<Entry> entries();

/// Removes every entry, and no other file. Gives their number.
std::size_t clear();

}  // namespace kernlet::cache
