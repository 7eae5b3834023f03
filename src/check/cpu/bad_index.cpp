#include "check/cpu/bad_index.h"

#include <algorithm>

#include "base/text.h"
#include "compile/encoding.h"
#include "compile/host_code/declarations.h"
#include "jit/recipe.h"
#include "os/files.h"

namespace kernlet::detail {

/// Its name follows it.
struct BadIndex::Type {
  std::uint16_t kind;
  /// Of an integer: twice the logarithm of its width, plus 1 if it is signed.
  std::uint16_t info;
};

struct BadIndex::Description {
  const char* file;
  std::uint32_t line, column;
  const Type* array;
  const Type* index;
};

BadIndex::BadIndex(const void* description, std::uint64_t index)
    : description_(*static_cast<const Description*>(description)), index_(index) {}

bool BadIndex::may_be_of_shared_array(const CheckedLibrary& library) const {
  const Source& source = library.kernel().recipe()->source();
  const bool is_source =
      fs::path(description_.file).filename() == fs::path(source.label()).filename();
  const std::string text =
      is_source ? source.text() : plain_text(try_read_file(description_.file).value_or(""));
  const std::vector<std::string_view> lines = split(text, '\n');
  if (description_.line - 1 >= lines.size()) return false;
  const std::vector<std::string_view> tokens = tokenize(lines[description_.line - 1]);
  return std::ranges::any_of(library.thread_locals(), [&](const CheckedLibrary::ThreadLocal& one) {
    return one.is_shared && std::ranges::count(tokens, variable_name(one.symbol)) > 0;
  });
}

std::string BadIndex::to_string() const {
  const int unused = 64 - std::min(64, 1 << description_.index->info / 2);
  const std::string index = description_.index->info % 2 == 0
                                ? cat(index_)
                                : cat(static_cast<std::int64_t>(index_ << unused) >> unused);
  return cat("an array of type ", reinterpret_cast<const char*>(description_.array + 1), " with ",
             index);
}

}  // namespace kernlet::detail
