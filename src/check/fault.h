#pragma once

#include <cstdint>
#include <exception>
#include <optional>

#include "check/address_space.h"

namespace kernlet::detail {

/// What checking found, before it is put into words.
struct Fault : std::exception {
  enum class Kind : std::uint8_t { Bounds, Alignment, ReadOnly, Race, Uninitialized, Division };

  struct Access {
    unsigned site;
    std::uint64_t block;
    unsigned thread;
    /// KernletAccess's bits.
    unsigned kind;
  };

  Kind kind = Kind::Bounds;
  Access access{};
  /// Of a race.
  std::optional<Access> earlier;
  std::uintptr_t address = 0;
  /// For a misaligned access, the alignment that it needs.
  std::size_t size = 0;

  // What the address belongs to, if that is known: one of these two.
  const Region* region = nullptr;
  const CheckedLibrary::ThreadLocal* shared = nullptr;
  /// Of the shared variable.
  ByteRange shared_range;
};

}  // namespace kernlet::detail
