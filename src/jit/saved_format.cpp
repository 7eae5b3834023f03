#include "jit/saved_format.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::uint64_t kVersion = 1;

}  // namespace

std::string wrap_saved(std::string_view kind, const RecordWriter& contents) {
  return seal(kind, kVersion, contents.bytes());
}

RecordReader unwrap_saved(std::string_view kind, std::string_view bytes) {
  const Unsealed saved = unseal(kind, bytes);
  const char* noun = kind == kSavedKernel ? "kernel" : "module";
  if (saved.version == 0) {
    throw ArgumentValueError(cat("These bytes are not a whole saved ", noun, ". Save it again."));
  }
  if (saved.version > kVersion) {
    throw ArgumentValueError(cat("This ", noun, " was saved in format ", saved.version,
                                 ", and this kernlet reads up to ", kVersion,
                                 ". Upgrade kernlet."));
  }
  return RecordReader(saved.payload);
}

}  // namespace kernlet::detail
