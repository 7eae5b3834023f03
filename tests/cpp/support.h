#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "driver/stand_in.h"
#include "kernlet/kernlet.h"
#include "os/files.h"

namespace kernlet::test {

inline testing::AssertionResult has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
}

/// The message of the Expected that `function` throws.
template <class Expected, class Function>
std::string error_of(Function function) {
  try {
    function();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

inline std::string take_log() { return stand_in_take_log(); }

struct TemporaryFolder : detail::TemporaryFolder {
  void write(const std::filesystem::path& name, const std::string& bytes = "") const {
    detail::write_file(path() / name, bytes);
  }
};

}  // namespace kernlet::test
