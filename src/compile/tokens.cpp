#include "compile/tokens.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"

namespace kernlet::detail {
namespace {

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

/// Up to the first `end` that no backslash escapes, or the end of the line.
std::size_t length_until(std::string_view text, char end) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != end && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at, text.size());
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t at = text.find(end, from);
  return at == std::string_view::npos ? text.size() : at + end.size();
}

/// A comment inside it may go on past the line.
std::size_t directive_length(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && text[at] != '\n')
    at += text[at] == '\\' ? 2 : token_length(text.substr(at));
  return std::min(at, text.size());
}

/// Follows a preprocessor's line markers: # 12 "file" flags.
class LineMarkers {
 public:
  explicit LineMarkers(std::string_view own_headers) : own_headers_(own_headers) {}

  void read(std::string_view directive) {
    const std::size_t open = directive.find('"');
    const std::size_t close = directive.rfind('"');
    if (own_headers_.empty() || open >= close || !is_digit(directive[2])) return;
    const std::string_view file = directive.substr(open + 1, close - open - 1);
    // Flag 1 enters a file, and 3 is the system's. A 3 alone may be for one of its macros.
    if (directive.substr(close).starts_with("\" 1 3")) system_headers_.insert(file);
    is_foreign_ = system_headers_.contains(file) || file.starts_with(own_headers_);
  }

  bool is_foreign() const { return is_foreign_; }

 private:
  std::string_view own_headers_;
  std::set<std::string_view> system_headers_;
  bool is_foreign_ = false;
};

}  // namespace

std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return length_until(text, '\n');
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (text[0] == '"' || text[0] == '\'') {
    const std::size_t length = length_until(text, text[0]);
    return length + static_cast<std::size_t>(text.substr(length).starts_with(text[0]));
  }
  for (const std::string_view mark : {"::", "->", "<<<"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  // A quote in a number opens no literal.
  std::size_t word = 0;
  while (word < text.size() && !text.substr(word).starts_with(kNoBreakSpace) &&
         (is_identifier_char(text[word]) || (is_digit(text[0]) && text[word] == '\'')))
    ++word;
  if (word == 0 || !text.substr(word - 1).starts_with("R\"")) return std::max<std::size_t>(word, 1);
  const std::string_view delimiter = text.substr(word + 1, 16);
  return length_through(text, cat(')', delimiter.substr(0, delimiter.find('(')), '"'), word);
}

std::vector<std::string_view> tokenize(std::string_view text, std::string_view own_headers) {
  std::vector<std::string_view> tokens;
  LineMarkers markers(own_headers);
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    if (std::isspace(static_cast<unsigned char>(text[0])) != 0 || text[0] == '\\') {
      length = 1;
    } else if (text[0] == '#') {
      length = directive_length(text);
      markers.read(text.substr(0, length));
    } else if (markers.is_foreign()) {
      length = length_until(text, '\n');
    } else {
      length = token_length(text);
      if (text[0] != '/' || length == 1) tokens.push_back(text.substr(0, length));
    }
  }
  return tokens;
}

void blank_out(Tokens tokens, std::string_view text, std::string& copy) {
  for (const std::string_view token : tokens) {
    const std::span letters(&copy[token.data() - text.data()], token.size());
    std::ranges::replace_if(letters, [](char letter) { return letter != '\n'; }, ' ');
  }
}

}  // namespace kernlet::detail
