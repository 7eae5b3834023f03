// Listing, trimming and clearing the cache. Removing a file never disturbs a reader that has it
// open.
#include "cache/eviction.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "base/digest.h"
#include "base/text.h"
#include "cache/store.h"
#include "kernlet/base/error.h"
#include "kernlet/cache/cache.h"

namespace kernlet::detail {
namespace {

/// Its lines add up to the cache's size, so that a write need not look at every entry. Machines
/// can lose one another's lines, so it is counted afresh once it has this many.
constexpr const char* kTally = "kernlet-size";
constexpr std::size_t kMostTallyLines = 256;
/// A draft or lease that has not changed for this long has no owner.
constexpr double kAbandonedSeconds = 3600;

bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The entries, the most recently used first. The folder may hold other people's files too.
std::vector<cache::Entry> survey(const CacheFolder& folder, bool sweep) {
  std::vector<cache::Entry> entries;
  for (const fs::path& shard : list_folder(folder.path())) {
    const std::string prefix = shard.filename();
    if (prefix.size() != 2 || !is_hex(prefix)) continue;
    for (const fs::path& file : list_folder(shard, prefix)) {
      const std::string name = file.filename();
      struct stat status{};
      if (name.size() <= kDigestSize || !is_hex(name.substr(0, kDigestSize)) ||
          lstat(file.c_str(), &status) != 0)
        continue;
      const double used = static_cast<double>(status.st_mtim.tv_sec) +
                          static_cast<double>(status.st_mtim.tv_nsec) * 1e-9;
      const std::string rest = name.substr(kDigestSize);
      if ((rest[0] == '-' && is_hex(rest.substr(1))) || rest == ".cu") {
        entries.push_back({file, rest == ".cu" ? "a source, for profilers" : "",
                           static_cast<std::uint64_t>(status.st_size), used});
      } else if (sweep && (rest.starts_with(".draft") || rest.starts_with(".claim")) &&
                 static_cast<double>(std::time(nullptr)) - used > kAbandonedSeconds) {
        unlink(file.c_str());
      }
    }
  }
  std::ranges::sort(entries, std::greater(), &cache::Entry::last_used);
  return entries;
}

bool tally_is_within_limit(const CacheFolder& folder) {
  const std::string tally = try_read_file(folder.path() / kTally).value_or("");
  const std::vector<std::string_view> lines = split(tally, '\n');
  std::uint64_t total = 0;
  for (const std::string_view line : lines)
    total += std::strtoull(std::string(line).c_str(), nullptr, 10);
  return tally.ends_with('\n') && total <= folder.size_limit() && lines.size() <= kMostTallyLines;
}

}  // namespace

void keep_within_limit(const CacheFolder& folder, std::uint64_t added) {
  const fs::path tally = folder.path() / kTally;
  if (append_to_file(tally, cat(added, '\n')) == 0 && tally_is_within_limit(folder)) return;

  // Until there is a tally again, every writer counts for itself.
  unlink(tally.c_str());
  std::vector<cache::Entry> entries = survey(folder, true);
  std::uint64_t total = 0;
  for (const cache::Entry& entry : entries) total += entry.size;
  // Some room is left, so that the next writes are cheap.
  const std::uint64_t goal = total > folder.size_limit() ? folder.size_limit() / 10 * 9 : total;
  for (; total > goal && entries.size() > 1; entries.pop_back()) {
    if (unlink(entries.back().path.c_str()) == 0 || errno == ENOENT) total -= entries.back().size;
  }
  // Of two that counted at once, either may have missed the other's entry.
  if (folder.create(tally, cat(total, '\n')) == EEXIST) unlink(tally.c_str());
}

}  // namespace kernlet::detail

namespace kernlet::cache {

std::filesystem::path folder() { return detail::CacheFolder().path(); }

std::uint64_t size_limit() { return detail::CacheFolder().size_limit(); }

std::vector<Entry> entries() {
  std::vector<Entry> all = detail::survey({}, false);
  for (Entry& entry : all) {
    if (const auto stored = detail::read_entry(entry.path)) entry.label = stored->label;
  }
  return all;
}

std::size_t clear() {
  const detail::CacheFolder folder;
  const std::vector<Entry> all = detail::survey(folder, true);
  unlink((folder.path() / detail::kTally).c_str());
  for (const Entry& entry : all) {
    if (unlink(entry.path.c_str()) == 0 || errno == ENOENT) continue;
    const std::string reason = std::generic_category().message(errno);
    throw SetupError(detail::cat("Cannot remove ", entry.path.string(), ": ", reason,
                                 ". Clear the cache as a user who can write to it."));
  }
  return all.size();
}

}  // namespace kernlet::cache
