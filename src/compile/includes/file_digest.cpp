#include "compile/includes/file_digest.h"

#include <sys/stat.h>

#include <ctime>
#include <fstream>
#include <mutex>
#include <unordered_map>

#include "base/digest.h"
#include "base/text.h"

namespace kernlet::detail {

std::optional<std::string> file_digest(const fs::path& file) {
  struct Known {
    std::string stamp;
    std::string digest;
  };
  static std::mutex mutex;  // Guards known.
  static auto& known = *new std::unordered_map<std::string, Known>;

  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // No program can set the change time, as it can the modification time.
  std::string stamp = cat(status.st_dev, ' ', status.st_ino, ' ', status.st_size, ' ',
                          status.st_ctim.tv_sec, ' ', status.st_ctim.tv_nsec);
  {
    const std::scoped_lock lock(mutex);
    const auto found = known.find(file.native());
    if (found != known.end() && found->second.stamp == stamp) return found->second.digest;
  }
  // A recent file could change again within the same tick, or its server's clock may be behind.
  const bool settled = std::time(nullptr) - status.st_ctime > 60;
  const std::optional<std::string> bytes = try_read_file(file);
  if (!bytes) return std::nullopt;
  std::string result = digest(*bytes);
  const std::scoped_lock lock(mutex);
  if (settled) known[file.native()] = {std::move(stamp), result};
  return result;
}

std::string binary_digest(const fs::path& file) {
  constexpr std::streamsize kEnd = 1 << 18;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error || size < 16 * kEnd) return file_digest(file).value_or("");
  std::string ends(2 * kEnd, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(ends.data(), kEnd).seekg(-kEnd, std::ios::end).read(&ends[kEnd], kEnd);
  return digest(cat(size, ends));
}

}  // namespace kernlet::detail
