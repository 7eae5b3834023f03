// For LD_PRELOAD: makes calls on the files under KERNLET_CACHE_DIR go wrong.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

// Any other fault is an errno value.
constexpr int kKill = -1;
constexpr int kLoseHalf = -2;

int fault = 0;
int first_step = 0;
int period = 0;
bool spare_reads = false;
std::atomic<int> steps = 0;

/// Counts a step, and gives the fault that it suffers, if any.
int suffers(std::string_view path, bool reading = false) {
  const char* folder = std::getenv("KERNLET_CACHE_DIR");
  if (fault == 0 || !folder || !path.starts_with(folder) || (reading && spare_reads)) return 0;
  const int since = steps++ - first_step;
  if (since < 0 || (period == 0 ? since != 0 : since % period != 0)) return 0;
  if (fault > 0) errno = fault;
  return fault;
}

bool fails(std::string_view path, bool reading = false) {
  const int suffered = suffers(path, reading);
  if (suffered == kKill) raise(SIGKILL);
  return suffered > 0;
}

std::string path_of(int file) {
  char path[1024] = {};
  if (fault == 0 || readlink(("/proc/self/fd/" + std::to_string(file)).c_str(), path, 1023) < 0)
    return "";
  return path;
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

/// From step `first` on, one in every `every` suffers the fault; with 0, that step alone.
void arm_faults(int which, int first, int every, bool writes_only) {
  first_step = first;
  period = every;
  spare_reads = writes_only;
  steps = 0;
  fault = which;
}

int steps_taken() { return steps; }

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & (O_CREAT | O_TMPFILE)) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return fails(path, (flags & O_ACCMODE) == O_RDONLY) ? -1 : REAL(open)(path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  return fails(path, mode[0] == 'r') ? nullptr : REAL(fopen)(path, mode);
}

ssize_t write(int file, const void* bytes, size_t size) {
  const int suffered = suffers(path_of(file));
  if (suffered == 0) return REAL(write)(file, bytes, size);
  REAL(write)(file, bytes, size / 2);
  if (suffered == kKill) raise(SIGKILL);
  return suffered == kLoseHalf ? static_cast<ssize_t>(size) : -1;
}

int close(int file) {
  const std::string path = path_of(file);
  const int result = REAL(close)(file);
  return fails(path) ? -1 : result;
}

int mkdir(const char* path, mode_t mode) noexcept {
  return fails(path) ? -1 : REAL(mkdir)(path, mode);
}

int rename(const char* from, const char* to) noexcept {
  return fails(from) ? -1 : REAL(rename)(from, to);
}

int unlink(const char* path) noexcept { return fails(path) ? -1 : REAL(unlink)(path); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
