#pragma once

#include <string>

namespace kernlet::detail {

/// Source bytes as a compiler wants them: no byte order mark, UTF-8 for UTF-16, LF line ends, and
/// plain spaces between tokens. Literals keep their bytes, so Latin-1 passes through.
std::string plain_text(std::string bytes);

}  // namespace kernlet::detail
