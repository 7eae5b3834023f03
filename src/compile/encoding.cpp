#include "compile/encoding.h"

#include <iconv.h>

#include <algorithm>

#include "base/text.h"
#include "compile/tokens.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::string from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) {
    throw ArgumentValueError(cat("A source starts as UTF-16 does, but is not UTF-16 from byte ",
                                 bytes.size() - in_left, " on. Save it as UTF-8."));
  }
  text.resize(text.size() - out_left);
  return text;
}

/// Web pages indent code with no-break spaces, which no compiler takes between tokens.
std::string with_plain_spaces(std::string text) {
  if (!contains(text, kNoBreakSpace)) return text;
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_space = rest.starts_with(kNoBreakSpace);
    const std::size_t length = is_space ? kNoBreakSpace.size() : token_length(rest);
    const std::string token(rest.substr(0, length));
    plain += is_space || token[0] == '/' ? replace_all(token, kNoBreakSpace, " ") : token;
    rest.remove_prefix(length);
  }
  return plain;
}

}  // namespace

std::string plain_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    bytes = from_utf16(std::move(bytes));
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return with_plain_spaces(replace_all(replace_all(std::move(bytes), "\r\n", "\n"), "\r", "\n"));
}

}  // namespace kernlet::detail
