#include "cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace stand_in {
namespace {

constexpr std::uint8_t kSizedRecord = 4;
constexpr std::uint8_t kMaxThreads = 0x05;
constexpr std::uint8_t kParameter = 0x17;
constexpr std::uint8_t kLargeParameter = 0x45;

template <class T>
T load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

/// Each record is a format byte, an attribute byte, and two bytes of value or of length.
void read_info(const char* at, const char* end, KernelFacts& facts) {
  for (; at < end; at += 4 + (at[0] == kSizedRecord ? load<std::uint16_t>(at + 2) : 0)) {
    const auto attribute = static_cast<std::uint8_t>(at[1]);
    if (attribute == kMaxThreads) {
      facts.most_threads = load<int>(at + 4) * load<int>(at + 8) * load<int>(at + 12);
    } else if (attribute == kParameter || attribute == kLargeParameter) {
      const std::size_t index = load<std::uint16_t>(at + 8);
      const auto packed = load<std::uint32_t>(at + 12);
      facts.parameter_sizes.resize(std::max(facts.parameter_sizes.size(), index + 1));
      facts.parameter_sizes[index] = attribute == kParameter ? packed >> 18 : packed & 0xffff;
    }
  }
}

}  // namespace

Cubin::Cubin(const char* image) {
  const auto header = load<Elf64_Ehdr>(image);
  // CUDA 12 writes version 7 of the format, which has it in the lowest byte.
  const int shift = header.e_ident[EI_ABIVERSION] == 7 ? 0 : 8;
  capability = static_cast<int>(header.e_flags >> shift & 0xff);
  const auto section = [&](std::size_t i) {
    return load<Elf64_Shdr>(image + header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr part = section(i);
    const std::string name = image + section(header.e_shstrndx).sh_offset + part.sh_name;
    if (part.sh_type == SHT_SYMTAB) {
      for (std::size_t at = 0; at < part.sh_size; at += sizeof(Elf64_Sym)) {
        const auto symbol = load<Elf64_Sym>(image + part.sh_offset + at);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) continue;
        const Elf64_Shdr home = section(symbol.st_shndx);
        variables[image + section(part.sh_link).sh_offset + symbol.st_name] =
            home.sh_type == SHT_NOBITS
                ? std::string(symbol.st_size, '\0')
                : std::string(image + home.sh_offset + symbol.st_value, symbol.st_size);
      }
    } else if (name.starts_with(".nv.info.")) {
      read_info(image + part.sh_offset, image + part.sh_offset + part.sh_size,
                kernels[name.substr(9)]);
    } else if (name.starts_with(".nv.shared.") && !name.starts_with(".nv.shared.reserved")) {
      const int reserved = capability >= 90 ? 1024 : 0;
      kernels[name.substr(11)].shared_bytes =
          std::max(static_cast<int>(part.sh_size) - reserved, 0);
    }
  }
}

}  // namespace stand_in
