#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "jit/arguments/array_groups.h"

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

  /// What an address belongs to.
  struct Memory {
    enum class Kind : std::uint8_t {
      Unknown,
      Arrays,
      Table,
      Variable,
      Shared,
      DynamicShared,
      Stack
    };

    Kind kind = Kind::Unknown;
    ByteRange range{};
    /// Of arrays, which the kernel may have had copies of.
    ArrayGroup group{};
    /// Of a table's list.
    std::size_t position = 0;
    /// Of a variable.
    std::string symbol{};
  };

  Kind kind = Kind::Bounds;
  Access access{};
  /// Of a race.
  std::optional<Access> earlier;
  std::uintptr_t address = 0;
  /// For a misaligned access, the alignment that it needs.
  std::size_t size = 0;
  Memory memory;
  /// In words, if the fault is an index and has no address.
  std::string bad_index;
};

}  // namespace kernlet::detail
