#pragma once

#include <optional>
#include <string_view>

namespace kernlet::detail {

/// Whether this is an ELF image for NVIDIA GPUs, with none of its parts cut off.
bool is_whole_cubin(std::string_view image);

/// The initial bytes of a variable in a 64-bit ELF image, or nothing if it is absent or damaged.
std::optional<std::string_view> elf_symbol_bytes(std::string_view image, std::string_view name);

}  // namespace kernlet::detail
