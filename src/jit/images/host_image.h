#pragma once

#include <mutex>
#include <optional>

#include "jit/images/image.h"
#include "os/shared_library.h"

namespace kernlet::detail {

/// Code for the CPU: a shared library from the host compiler, which is opened at first use.
class HostImage final : public Image {
 public:
  using Image::Image;

  std::optional<Storage> variable(const std::string& symbol, Device device) const override;
  void copy(void* to, const void* from, std::size_t size, Device device) const override;

 private:
  mutable std::mutex mutex_;  // Guards library_.
  mutable std::optional<SharedLibrary> library_;
};

}  // namespace kernlet::detail
