#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::detail {

inline constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

/// Views of one text, in order.
using Tokens = std::span<const std::string_view>;

/// The length of the comment, literal, word or mark that `text` starts with.
std::size_t token_length(std::string_view text);

/// The tokens of C++ text, without its comments and directives. Punctuation comes a character at a
/// time, except for ::, -> and <<<.
///
/// In a preprocessor's output it leaves out what came from the system's headers, and from those
/// whose names start with `own_headers`.
std::vector<std::string_view> tokenize(std::string_view text, std::string_view own_headers = {});

/// Overwrites tokens of `text` in `copy` with spaces, so that the rest keeps its lines and columns.
void blank_out(Tokens tokens, std::string_view text, std::string& copy);

}  // namespace kernlet::detail
