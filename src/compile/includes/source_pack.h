#pragma once

#include "base/record.h"
#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// A Source as bytes for another machine, with the user's headers. A folder that gives more than
/// a few megabytes of them is a library, and must be installed there too.
class SourcePack {
 public:
  /// A copy that has built nothing, for a new Kernel or Module.
  static Source unused(Source source);
  /// The same file and options, with other text.
  static Source with_text(Source source, std::string text);
  /// After a compile that gave a kernel: from then on, the user's headers must stay as they are.
  static void note_use(const Source& source);
  /// Throws ArgumentValueError if they have not.
  static void require_unchanged(const Source& source);

  static void write(const Source& source, RecordWriter& bytes);
  /// The source uses temporary copies of the carried headers. Throws SetupError if others are
  /// missing or differ.
  static Source read(RecordReader& bytes);
};

}  // namespace kernlet::detail
