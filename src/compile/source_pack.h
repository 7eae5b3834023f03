#pragma once

#include "base/record.h"
#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// A Source as bytes for another machine, with the user's headers. A folder that gives more than
/// a few megabytes of them is a library, and must be installed there too.
class SourcePack {
 public:
  static void write(const Source& source, RecordWriter& bytes);
  /// The source uses temporary copies of the carried headers. Throws SetupError if others are
  /// missing or differ.
  static Source read(RecordReader& bytes);
};

}  // namespace kernlet::detail
