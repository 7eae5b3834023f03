#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace kernlet {

namespace detail {
class SourcePack;
}

struct CompileOptions {
  /// Flags for the compiler, such as "--use_fast_math". The default dialect is C++20.
  std::vector<std::string> options{};
  std::vector<std::filesystem::path> include_dirs{};
  /// Macros and their values.
  std::map<std::string, std::string> defines{};
  /// What compiles for GPUs: "nvrtc"; "nvcc", which is slower and takes host code; or "auto", which
  /// is NVRTC unless the source needs nvcc.
  std::string compiler = "auto";
};

/// CUDA C++ text and how to compile it.
class Source {
 public:
  /// Takes text as editors save it: with a byte order mark, in UTF-16, with any line ends.
  explicit Source(std::string text, CompileOptions options = {});
  /// Reads the file now. Includes beside it are found.
  static Source from_file(const std::filesystem::path& path, CompileOptions options = {});

  const std::string& text() const { return text_; }
  /// Empty unless it came from a file.
  const std::filesystem::path& path() const { return path_; }
  /// What diagnostics call it.
  std::string label() const { return path_.empty() ? "kernel.cu" : path_.string(); }
  /// The folders in it are absolute, and include those that -I flags gave.
  const CompileOptions& options() const { return options_; }

 private:
  friend class detail::SourcePack;

  std::string text_;
  std::filesystem::path path_;
  CompileOptions options_;

  struct History {
    std::mutex mutex;
    /// Of the user's headers, when the first kernel was built.
    std::optional<std::vector<std::string>> headers;
  };
  std::shared_ptr<History> history_;
};

}  // namespace kernlet
