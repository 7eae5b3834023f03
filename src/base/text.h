#pragma once

#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kernlet::detail {

template <class T>
void append(std::string& text, const T& part) {
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, char>) {
    char digits[32];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr - digits);
  } else {
    text += part;
  }
}

/// Strings and numbers, one after another.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text += before;
    append(text, part);
    before = separator;
  }
  return text;
}

/// "1 byte", "2 bytes".
std::string counted(std::size_t count, std::string_view noun);
/// "a float", "an int".
std::string with_article(std::string_view noun);
std::string hex(std::size_t value);
bool contains(std::string_view text, std::string_view part);
std::string_view trim(std::string_view text);
/// The pieces between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The words between spaces.
std::vector<std::string> split_words(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
/// The decimal number that `text` starts with after any blanks, or 0.
int leading_int(std::string_view text);
bool is_identifier_char(char c);
bool is_identifier(std::string_view text);

}  // namespace kernlet::detail
