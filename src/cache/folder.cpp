#include "cache/folder.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <random>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

constexpr std::uint64_t kDefaultLimit = std::uint64_t{2} << 30;

std::uint64_t read_size_limit() {
  const std::string setting = environment("KERNLET_CACHE_SIZE");
  if (setting.empty()) return kDefaultLimit;
  double number = -1;
  const char* end = std::from_chars(setting.data(), setting.data() + setting.size(), number).ptr;
  std::string unit(trim(end));
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter));
  const std::size_t prefix =
      unit.empty() ? std::string::npos : std::string_view("KMGT").find(unit[0]);
  if (prefix != std::string::npos) {
    number = std::ldexp(number, 10 * static_cast<int>(prefix + 1));
    unit.erase(0, unit.ends_with("IB") ? 2 : 1);
  }
  if (number >= 0 && number < 1e18 && (unit.empty() || unit == "B"))
    return static_cast<std::uint64_t>(number);
  throw SetupError(cat("KERNLET_CACHE_SIZE=", setting,
                       " is not a size. Give one such as 500M or 10G, or 0 for no cache."));
}

fs::path home_folder() {
  if (std::string home = environment("HOME"); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  char buffer[4096];
  getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found);
  return found ? found->pw_dir : "";
}

/// Closes the file too: a network file system may report a full disk only then.
int write_all(int file, std::string_view bytes) {
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(written);
    } else if (written == 0 || errno != EINTR) {
      error = written == 0 ? ENOSPC : errno;
    }
  }
  return close(file) != 0 && error == 0 ? errno : error;
}

}  // namespace

CacheFolder::CacheFolder()
    : path_(environment("KERNLET_CACHE_DIR")),
      named_(!path_.empty()),
      size_limit_(read_size_limit()) {
  if (path_.native().starts_with("~/")) path_ = home_folder() / path_.native().substr(2);
  if (!named_) {
    const fs::path caches = environment("XDG_CACHE_HOME");
    path_ = (caches.is_absolute() ? caches : home_folder() / ".cache") / "kernlet";
    if (!path_.is_absolute()) problem_ = "this user has no home folder";
  }
  std::error_code ignored;
  path_ = fs::absolute(path_, ignored);
  if (!path_.has_filename()) path_ = path_.parent_path();
  if (path_.empty()) problem_ = "the working folder is gone";

  struct stat status{};
  if (!usable() || stat(path_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  if ((status.st_mode & S_IWOTH) != 0) {
    throw SetupError(cat("The cache folder ", path_.string(),
                         " is refused: anyone can write to it, and it holds code that gets loaded. "
                         "Run chmod o-w on it, or set KERNLET_CACHE_DIR to another folder."));
  }
  if (named_) return;
  if (status.st_uid != geteuid()) {
    problem_ = "it belongs to another user";
  } else if ((status.st_mode & S_IWGRP) != 0 && chmod(path_.c_str(), S_IRWXU) != 0) {
    problem_ = "other users can write to it";
  }
}

int CacheFolder::make_folders(const fs::path& folder, mode_t& mode) const {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) {
    std::error_code error;
    fs::create_directories(path_.parent_path(), error);
    if (mkdir(path_.c_str(), named_ ? 0775 : 0700) != 0 && errno != EEXIST)
      return error ? error.value() : errno;
    if (stat(path_.c_str(), &status) != 0) return errno;
  }
  mode = status.st_mode & 03775;
  if (folder == path_) return 0;
  // The umask must not shut out the group that shares the folder.
  if (mkdir(folder.c_str(), mode) == 0) chmod(folder.c_str(), mode);
  return 0;
}

int CacheFolder::create(const fs::path& file, std::string_view bytes) const {
  mode_t mode = 0;
  if (const int error = make_folders(file.parent_path(), mode)) return error;
  const int opened = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0664);
  if (opened < 0) {
    const int error = errno;
    // If the subfolder could not be made, say why.
    return error == ENOENT && access(path_.c_str(), W_OK) != 0 ? errno : error;
  }
  fchmod(opened, mode & 0664);
  const int error = write_all(opened, bytes);
  if (error != 0) unlink(file.c_str());
  return error;
}

void CacheFolder::warn(std::string_view reason) const {
  warn_once(path_, cat("Compiled kernels are not being kept in ", path_.string(), ": ", reason,
                       ". They still work, but each process compiles them again. Set "
                       "KERNLET_CACHE_DIR to a folder that you can write to, with free space."));
}

int append_to_file(const fs::path& file, std::string_view bytes) {
  const int opened = open(file.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
  return opened < 0 ? errno : write_all(opened, bytes);
}

std::string unique_name() {
  std::random_device source;
  std::string name;
  while (name.size() < 24) name += "0123456789abcdef"[source() % 16];
  return name;
}

}  // namespace kernlet::detail
