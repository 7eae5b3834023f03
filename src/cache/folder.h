#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "os/files.h"

namespace kernlet::detail {

/// Where the cache is, and who may use the files made in it.
class CacheFolder {
 public:
  /// From the environment. Throws SetupError for a bad size, or a folder that anyone can write to.
  CacheFolder();

  const fs::path& path() const { return path_; }
  std::uint64_t size_limit() const { return size_limit_; }
  /// Whether it is turned on, and can be trusted.
  bool usable() const { return size_limit_ > 0 && problem_.empty(); }
  /// Why it cannot be trusted, if so.
  const std::string& problem() const { return problem_; }

  /// The subfolder for the files whose names start with `key`.
  fs::path shard(std::string_view key) const { return path_ / key.substr(0, 2); }

  /// Makes a file that was not there, and its folders, all with the cache folder's own permissions.
  /// Gives 0 or an errno value.
  int create(const fs::path& file, std::string_view bytes) const;
  /// Says, once in a process, that kernels are not being kept.
  void warn(std::string_view reason) const;

 private:
  int make_folders(const fs::path& folder, mode_t& mode) const;

  fs::path path_;
  bool named_;
  std::uint64_t size_limit_;
  std::string problem_;
};

/// Adds to a file that exists. Gives 0 or an errno value.
int append_to_file(const fs::path& file, std::string_view bytes);

/// Hexadecimal digits that no other call, on any machine, gives.
std::string unique_name();

}  // namespace kernlet::detail
