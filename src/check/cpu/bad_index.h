#pragma once

#include <cstdint>
#include <string>

#include "check/cpu/checked_library.h"

namespace kernlet::detail {

/// An index that UBSan found to be outside an array's declared size.
class BadIndex {
 public:
  /// From the arguments of its handler.
  BadIndex(const void* description, std::uint64_t index);

  /// Whether its line names a shared array. Addresses then tell more, and let a row run on into the
  /// next.
  bool may_be_of_shared_array(const CheckedLibrary& library) const;
  /// "an array of type 'float [4]' with 4".
  std::string to_string() const;

 private:
  struct Type;
  struct Description;

  const Description& description_;
  std::uint64_t index_;
};

}  // namespace kernlet::detail
