#include "cache/compile_lease.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <map>
#include <mutex>

#include "base/text.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kHeartbeat = 500ms;
constexpr auto kSilence = 5s;
/// More than the clocks of two machines differ by.
constexpr std::time_t kAncientSeconds = 600;
constexpr int kMostLeases = 64;

fs::path numbered(const fs::path& stem, int number) { return cat(stem.native(), number); }

/// The same for exactly those processes that can see one another's ids.
std::string process_space() {
  std::error_code ignored;
  return cat(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("")),
             fs::read_symlink("/proc/self/ns/pid", ignored).native());
}

bool owner_is_dead(std::string_view lease, const std::string& space) {
  const std::vector<std::string_view> lines = split(lease, '\n');
  if (lines.size() < 3 || space.empty() || lines[0] != space) return false;
  const pid_t owner = leading_int(lines[1]);
  if (owner <= 0) return false;
  if (kill(owner, 0) != 0) return errno == ESRCH;
  return contains(try_read_file(cat("/proc/", owner, "/stat")).value_or(""), ") Z ");
}

/// Judges leases by whether they change, on this machine's own clock.
class Watcher {
 public:
  explicit Watcher(std::string space) : space_(std::move(space)) {}

  bool is_abandoned(const fs::path& file) {
    struct stat status{};
    const bool exists = lstat(file.c_str(), &status) == 0;
    const std::string text = is_file(file) ? try_read_file(file).value_or("") : "";
    const std::string state = cat(text, status.st_size);
    Sighting& last = seen_[file];
    if (last.state != state) last = {state, Clock::now()};
    // Its owner signs it at once, or was killed before it could.
    const bool is_signed = std::ranges::count(text, '\n') == 3;
    return Clock::now() - last.since > (is_signed ? kSilence : 2 * kHeartbeat) ||
           owner_is_dead(text, space_) ||
           (exists && std::time(nullptr) - status.st_mtime > kAncientSeconds);
  }

 private:
  struct Sighting {
    std::string state;
    Clock::time_point since;
  };

  std::string space_;
  std::map<fs::path, Sighting> seen_;
};

}  // namespace

std::unique_ptr<CompileLease> CompileLease::acquire(const CacheFolder& folder,
                                                    const std::string& group,
                                                    const std::function<bool()>& done) {
  if (!folder.usable()) return nullptr;
  const fs::path stem = folder.shard(group) / (group + ".claim");
  const std::string space = process_space();
  const std::string signature = cat(space, '\n', getpid(), '\n', unique_name(), '\n');
  Watcher watcher(space);
  int failures = 0;
  for (auto pause = 2ms; failures < 4; pause = std::min(pause * 2, 50ms)) {
    int number = 0;
    int error = 0;
    while ((error = folder.create(numbered(stem, number), signature)) == EEXIST &&
           watcher.is_abandoned(numbered(stem, number))) {
      if (++number == kMostLeases) return nullptr;
    }
    if (error == 0) {
      auto lease = std::make_unique<CompileLease>(stem, number);
      return done() ? nullptr : std::move(lease);
    }
    failures = error == EEXIST ? 0 : failures + 1;
    std::this_thread::sleep_for(pause);
    check_interrupt();
    if (done()) break;
  }
  return nullptr;
}

CompileLease::CompileLease(fs::path stem, int number)
    : stem_(std::move(stem)),
      number_(number),
      heartbeat_([file = numbered(stem_, number)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any never;
        std::unique_lock lock(mutex);
        while (!never.wait_for(lock, stop, kHeartbeat, [&] { return stop.stop_requested(); }))
          append_to_file(file, ".");
      }) {}

CompileLease::~CompileLease() {
  for (int number = number_; number >= 0; --number) unlink(numbered(stem_, number).c_str());
}

}  // namespace kernlet::detail
