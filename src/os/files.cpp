#include "os/files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const {
    const int reason = errno;
    std::fclose(file);
    errno = reason;
  }
};

fs::path temporary_root() {
  const std::string chosen = environment("TMPDIR");
  return fs::absolute(chosen.empty() ? "/tmp" : chosen);
}

[[noreturn]] void refuse_writing(const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw SetupError(cat("Cannot write ", path.string(), ": ", reason,
                       ". Free some space, or set TMPDIR to a writable folder."));
}

}  // namespace

void write_file(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0)
    refuse_writing(path);
}

bool can_make_temporary_folders() { return access(temporary_root().c_str(), W_OK) == 0; }

TemporaryFolder::TemporaryFolder() : owner_(getpid()) {
  std::string name = temporary_root() / "kernlet-XXXXXX";
  if (!mkdtemp(name.data())) refuse_writing(name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (owner_ == getpid()) fs::remove_all(path_, ignored);
}

std::optional<std::string> try_read_file(const fs::path& path) {
  const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "rbe"));
  if (!file) return std::nullopt;
  std::string bytes;
  char chunk[1 << 15];
  while (!std::feof(file.get())) {
    bytes.append(chunk, std::fread(chunk, 1, sizeof chunk, file.get()));
    if (std::ferror(file.get())) return std::nullopt;
  }
  return bytes;
}

std::string read_file(const fs::path& path, std::string_view what) {
  if (auto bytes = try_read_file(path)) return std::move(*bytes);
  const std::string reason = std::generic_category().message(errno);
  throw ArgumentValueError(cat("Cannot read the ", what, " '", path.string(), "': ", reason,
                               ". Check the path; a relative one starts at the working folder."));
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (it->path().filename().native().starts_with(prefix)) paths.push_back(it->path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<fs::path> find_program(std::string_view name) {
  const std::string search = environment("PATH");
  for (const std::string_view folder : split(search, ':')) {
    fs::path path = fs::path(folder) / name;
    if (!folder.empty() && is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace kernlet::detail
