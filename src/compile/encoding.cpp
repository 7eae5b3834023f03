#include "compile/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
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

/// The length of the comment, literal or word that `text` starts with; else 1. Comments and numbers
/// count because a quote in them opens no literal.
std::size_t token_length(std::string_view text) {
  const auto through = [&](std::string_view end, std::size_t from) {
    return std::min(text.find(end, from), text.size() - end.size()) + end.size();
  };
  if (text.starts_with("//")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  std::size_t length = 0;
  if (text[0] == '"' || text[0] == '\'') {
    for (length = 1; length < text.size() && text[length] != text[0] && text[length] != '\n';)
      length += text[length] == '\\' ? 2 : 1;
    return std::min(length + 1, text.size());
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (length < text.size() && (std::isalnum(static_cast<unsigned char>(text[length])) != 0 ||
                                  text[length] == '_' || (is_number && text[length] == '\'')))
    ++length;
  if (!text.substr(0, length).ends_with('R') || !text.substr(length).starts_with('"'))
    return std::max<std::size_t>(length, 1);
  const std::string_view delimiter = text.substr(length + 1, 16);
  return through(cat(')', delimiter.substr(0, delimiter.find('(')), '"'), length);
}

/// Web pages indent code with no-break spaces, which no compiler takes between tokens.
std::string with_plain_spaces(std::string text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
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
