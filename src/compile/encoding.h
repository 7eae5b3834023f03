#pragma once

#include <string>

namespace kernlet::detail {

/// Source bytes as a compiler wants them: no byte order mark, UTF-8 for UTF-16, and LF line ends.
/// Other encodings pass through, since they differ from UTF-8 only in comments and literals.
std::string plain_text(std::string bytes);

}  // namespace kernlet::detail
