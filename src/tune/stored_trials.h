#pragma once

#include "tune/trials.h"

// An autotuner's trials in the disk cache.
namespace kernlet::detail {

/// All of a call that decides which choice is fastest: the kind of device, the dtypes, and each
/// size and integer rounded up to a power of two.
std::string size_range_of(const std::string& name, Arguments arguments);

class StoredTrials {
 public:
  /// The entry is for these choices' sources and blocks too.
  StoredTrials(const std::string& definition, const std::string& size_range,
               const std::vector<Choice>& choices);

  /// Empty if there are none.
  std::vector<AutotuneTrial> load() const;
  /// `name` is for the cache's listing.
  void store(const std::string& name, const std::vector<AutotuneTrial>& trials) const;

 private:
  /// Empty if a kernel cannot be told from others of its source.
  std::string key_;
  std::size_t count_;
};

}  // namespace kernlet::detail
