#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kernlet::detail {

struct ProcessResult {
  bool succeeded;
  /// Its standard output and error together, in the C locale.
  std::string output;
};

/// Runs a program from an argument list, which no shell parses, and waits. It shares our process
/// group, so Ctrl-C ends it, as does an interrupt check that throws. `settings` are more variables,
/// each as NAME=value. Throws SetupError if it cannot start.
ProcessResult run_process(const std::vector<std::string>& arguments,
                          const std::filesystem::path& folder,
                          std::vector<std::string> settings = {});

}  // namespace kernlet::detail
