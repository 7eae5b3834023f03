#pragma once

#include <optional>
#include <string>

#include "os/files.h"

namespace kernlet::detail {

/// The digest of a file's contents, or nothing if no file there can be read. A file that has not
/// changed is read once in a process.
std::optional<std::string> file_digest(const fs::path& file);

/// Tells apart builds of a program or library. Of a large one it reads only the ends, which hold
/// its build ID and the places of all its parts.
std::string binary_digest(const fs::path& file);

}  // namespace kernlet::detail
