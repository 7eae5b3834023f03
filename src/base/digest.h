#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace kernlet::detail {

inline constexpr std::size_t kDigestSize = 64;

/// The 256-bit BLAKE2b hash (RFC 7693), as kDigestSize hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace kernlet::detail
