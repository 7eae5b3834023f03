#include "compile/encoding.h"

#include <iconv.h>

#include <cstdint>

#include "base/text.h"

namespace kernlet::detail {
namespace {

/// Returns the bytes unchanged if they are not UTF-16 after all.
std::string from_utf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return bytes;
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

std::string plain_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = from_utf16(std::move(bytes));
  }
  while (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  if (bytes.ends_with('\x1a')) bytes.pop_back();           // DOS's end-of-file mark
  bytes = replace_all(std::move(bytes), "\xc2\xa0", " ");  // As web pages indent code
  return replace_all(replace_all(std::move(bytes), "\r\n", "\n"), "\r", "\n");
}

}  // namespace kernlet::detail
