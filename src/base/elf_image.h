#pragma once

#include <optional>
#include <string_view>

namespace kernlet::detail {

/// The initial bytes of a variable in a 64-bit ELF image, or nothing if it is absent or damaged.
std::optional<std::string_view> elf_symbol_bytes(std::string_view image, std::string_view name);

}  // namespace kernlet::detail
