#pragma once

#include <string>
#include <string_view>

#include "base/record.h"

// The wrapping of a serialized kernel or module. A change to what is inside takes a new version,
// and the old ones must still be read.
namespace kernlet::detail {

inline constexpr std::string_view kSavedKernel = "KLKERNL\n";
inline constexpr std::string_view kSavedModule = "KLMODUL\n";

std::string wrap_saved(std::string_view kind, const RecordWriter& contents);
/// Throws ArgumentValueError for bytes that are damaged, or from a newer format.
RecordReader unwrap_saved(std::string_view kind, std::string_view bytes);

}  // namespace kernlet::detail
