#include "compile/toolchain/gxx.h"

#include "base/text.h"
#include "compile/includes/file_digest.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored);
}

/// A wrapper such as ccache stands for the next program of its name on PATH.
fs::path behind_wrapper(const fs::path& compiler) {
  const auto is_wrapper = [](const fs::path& path) {
    const std::string name = real_path(path).filename();
    return name.ends_with("ccache") || name == "distcc" || name == "icecc";
  };
  if (!is_wrapper(compiler)) return compiler;
  const std::string search = environment("PATH");
  for (const std::string_view folder : split(search, ':')) {
    fs::path other = folder / compiler.filename();
    if (is_file(other) && !is_wrapper(other)) return other;
  }
  return compiler;
}

}  // namespace

fs::path find_gxx() {
  const std::string chosen = environment("KERNLET_CXX");
  if (contains(chosen, "/") && is_file(chosen)) return fs::absolute(chosen);
  if (const auto found = find_program(chosen.empty() ? "g++" : chosen)) return fs::absolute(*found);
  throw SetupError(
      cat("Kernels on host arrays, and nvcc, need g++, and ",
          chosen.empty() ? "it is not on PATH" : cat("KERNLET_CXX=", chosen, " was not found"),
          ". Install it (sudo apt install g++, or conda install gxx), or name it in KERNLET_CXX."));
}

Installation gxx_installation() {
  const fs::path program = real_path(behind_wrapper(find_gxx()));
  Installation found{.identity = binary_digest(program),
                     .system_dirs = {program.parent_path().parent_path(), "/usr/local/include"}};
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    const std::string folders = environment(variable);
    for (const std::string_view folder : split(folders, ':')) {
      if (folder.starts_with('/')) found.include_dirs.emplace_back(folder);
    }
  }
  return found;
}

std::vector<fs::path> read_dependencies(const fs::path& file) {
  std::string text = try_read_file(file).value_or("");
  text = replace_all(replace_all(std::move(text), "\\\n", " "), "\n", " ");
  // A space in a path is escaped. No newline is left, so that can stand for it.
  text = replace_all(replace_all(replace_all(std::move(text), "\\ ", "\n"), "\\#", "#"), "$$", "$");
  std::vector<fs::path> paths;
  for (const std::string_view word : split(text, ' ')) {
    if (word.starts_with('/') && !word.ends_with(':'))
      paths.emplace_back(replace_all(std::string(word), "\n", " "));
  }
  return paths;
}

}  // namespace kernlet::detail
