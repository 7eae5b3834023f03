#include "cache/store.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <thread>

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "cache/eviction.h"
#include "kernlet/cache/cache.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kKind = "KLCACHE\n";
constexpr std::uint64_t kVersion = 1;
constexpr int kAttempts = 4;

struct Counts {
  std::atomic<std::uint64_t> compiles = 0;
  std::atomic<std::uint64_t> hits = 0;
};

Counts& counts() {
  static Counts own;
  [[maybe_unused]] static const int reset_in_child =
      pthread_atfork(nullptr, nullptr, [] { own.compiles = own.hits = 0; });
  return own;
}

/// Errors that network file systems give in passing, and that `cache clear` can cause.
bool passes(int error) {
  return error == EBUSY || error == ENOENT || error == ESTALE || error == EAGAIN ||
         error == EINTR || error == EACCES;
}

/// Gives the last attempt's errno value.
template <class Attempt>
int retry(const Attempt& attempt) {
  int error = attempt();
  for (int count = 1; count < kAttempts && passes(error); ++count) {
    std::this_thread::sleep_for(std::chrono::milliseconds(count * count));
    error = attempt();
  }
  return error;
}

bool is_open_to_all(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0;
}

}  // namespace

std::optional<StoredEntry> read_entry(const fs::path& file) {
  if (!is_file(file) || is_open_to_all(file) || is_open_to_all(file.parent_path()))
    return std::nullopt;
  std::optional<std::string> bytes;
  retry([&] {
    bytes = try_read_file(file);
    return bytes ? 0 : errno;
  });
  const Unsealed body = bytes ? unseal(kKind, *bytes) : Unsealed{};
  RecordReader reader(body.payload);
  const bool in_its_place = reader.text() == file.filename();
  StoredEntry entry{reader.text(), reader.text()};
  if (body.version != kVersion || !in_its_place || !reader.complete()) return std::nullopt;
  return entry;
}

bool find_entry(const CacheFolder& folder, const std::string& group,
                const std::function<bool(std::string_view)>& take) {
  if (!folder.usable()) return false;
  for (const fs::path& file : list_folder(folder.shard(group), group + '-')) {
    const std::optional<StoredEntry> entry = read_entry(file);
    if (!entry || !take(entry->payload)) continue;
    utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
    ++counts().hits;
    return true;
  }
  return false;
}

std::string why_unreadable(const CacheFolder& folder, const std::string& group) {
  if (folder.size_limit() == 0) return "KERNLET_CACHE_SIZE=0 turns the cache off. Unset it.";
  if (!folder.usable())
    return cat("It is not used: ", folder.problem(), ". Name it in KERNLET_CACHE_DIR.");
  if (access(folder.path().c_str(), R_OK | X_OK) != 0)
    return "That folder is missing or unreadable. Set KERNLET_CACHE_DIR to one that was filled "
           "ahead.";
  for (const fs::path& file : list_folder(folder.shard(group), group + '-')) {
    if (is_open_to_all(file) || is_open_to_all(file.parent_path()))
      return "Anyone can write to its entry, so that is not loaded. Run chmod -R o-w on the "
             "folder.";
    if (!read_entry(file)) return "Its entry is damaged or unreadable. Copy the folder again.";
  }
  return "";
}

void publish_entry(const CacheFolder& folder, const std::string& group, const std::string& member,
                   const StoredEntry& entry) {
  if (!folder.problem().empty() && folder.size_limit() > 0) folder.warn(folder.problem());
  if (!folder.usable()) return;
  const fs::path file = folder.shard(group) / cat(group, '-', member.substr(0, 32));
  if (is_open_to_all(file.parent_path())) {
    folder.warn(cat("anyone can write to its subfolder ", group.substr(0, 2)));
    return;
  }
  const std::string bytes = seal(
      kKind, kVersion,
      RecordWriter().text(file.filename().native()).text(entry.label).text(entry.payload).bytes());
  if (bytes.size() > folder.size_limit()) {
    folder.warn(cat("one of ", bytes.size(), " bytes is over KERNLET_CACHE_SIZE"));
    return;
  }
  // There is no fsync: what a power cut leaves fails its checksum.
  const int error = retry([&] {
    const fs::path draft = folder.shard(group) / cat(group, ".draft", unique_name());
    if (const int failure = folder.create(draft, bytes)) return failure;
    if (std::rename(draft.c_str(), file.c_str()) == 0) return 0;
    const int failure = errno;
    if (failure == EISDIR) rmdir(file.c_str());
    unlink(draft.c_str());
    return failure == EISDIR ? EAGAIN : failure;
  });
  if (error == 0) {
    keep_within_limit(folder, bytes.size());
  } else {
    folder.warn(std::generic_category().message(error));
  }
}

std::string publish_source(const CacheFolder& folder, const std::string& text) {
  const std::string name = digest(text);
  const fs::path file = folder.shard(name) / (name + ".cu");
  if (!folder.usable()) return {};
  const int error = folder.create(file, text);
  if (error == 0) keep_within_limit(folder, text.size());
  return error == 0 || error == EEXIST ? file : "";
}

void count_compile() { ++counts().compiles; }

}  // namespace kernlet::detail

kernlet::cache::Stats kernlet::cache::stats() {
  return {detail::counts().compiles, detail::counts().hits};
}
