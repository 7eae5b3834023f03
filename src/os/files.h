#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::detail {

namespace fs = std::filesystem;

/// The file's bytes, or nothing, with errno set.
std::optional<std::string> try_read_file(const fs::path& path);
/// Throws ArgumentValueError, which calls the file `what`.
std::string read_file(const fs::path& path, std::string_view what);
/// Makes its folder too. Throws SetupError.
void write_file(const fs::path& path, std::string_view bytes);
bool is_file(const fs::path& path);
/// The entries whose names start with `prefix`, sorted; none if the folder cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder, std::string_view prefix = {});
/// Empty when the variable is unset.
std::string environment(const char* name);
/// A program's place on PATH.
std::optional<fs::path> find_program(std::string_view name);

bool can_make_temporary_folders();

/// A new private folder, removed with all it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  int owner_;  // A forked child leaves the folder to its parent.
};

}  // namespace kernlet::detail
