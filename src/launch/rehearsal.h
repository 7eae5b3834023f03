#pragma once

#include <cstddef>
#include <memory>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

class GpuExecutable;

/// While one lives, this thread's launches pass all their checks and then come here, unmade.
class Rehearsal {
 public:
  /// Its launches must name this. One with no stream takes a short cut that does not look here.
  static constexpr std::optional<Stream> kStream{nullptr};

  Rehearsal();
  virtual ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  static Rehearsal* current();

  virtual void note(const GpuExecutable& /*kernel*/, const LaunchConfig& /*config*/,
                    void** /*parameters*/) {}
  /// In place of a product's workspace. This one has only an address.
  virtual std::shared_ptr<void> scratch(std::size_t bytes);

 private:
  Rehearsal* outer_;
};

}  // namespace kernlet::detail
