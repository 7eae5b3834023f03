#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "compile/binary_facts.h"
#include "jit/images/binary_registry.h"
#include "kernlet/base/place.h"

namespace kernlet::detail {

/// A binary. The kernels that came from one compile share it, and so share its variables.
class Image {
 public:
  explicit Image(std::string bytes) : bytes_(std::move(bytes)) {}
  virtual ~Image() = default;
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  const std::string& bytes() const { return bytes_; }

  struct Storage {
    void* address;
    std::size_t size;
  };
  /// Where a variable is on a device, if the binary has it.
  virtual std::optional<Storage> variable(const std::string& symbol, Device device) const = 0;
  /// Copies to or from a variable, after all earlier work on the device and before any later.
  virtual void copy(void* to, const void* from, std::size_t size, Device device) const = 0;

 private:
  std::string bytes_;
};

/// Equal binaries share one image, unless they have variables: each Kernel and Module has its own.
template <class Kind>
std::shared_ptr<const Kind> make_image(std::string bytes) {
  if (may_have_state(bytes)) return std::make_shared<const Kind>(std::move(bytes));
  return BinaryRegistry<Kind>::get(std::move(bytes));
}

}  // namespace kernlet::detail
