#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernlet/base/array_view.h"

namespace kernlet {

/// C-contiguous GPU storage of up to ArrayView::kMaxRank axes. Copies share the memory.
///
/// It belongs to the legacy default stream: a launch on another stream is ordered with that one.
class DeviceArray {
 public:
  /// Uninitialised. Device::any() means the current GPU. Only a Record needs `item_size`.
  DeviceArray(Extents shape, DType dtype, Device device = Device::any(),
              std::uint32_t item_size = 0);

  /// A copy of a host array with any strides, or of a contiguous GPU array. Waits for the copy.
  explicit DeviceArray(const ArrayView& source, Device device = Device::any());

  const ArrayView& view() const { return view_; }
  operator const ArrayView&() const { return view_; }

  std::size_t byte_size() const {
    return static_cast<std::size_t>(view_.count()) * view_.item_size();
  }

  /// Waits for all work on the array's GPU, then copies. `host` must have byte_size() bytes.
  void copy_to(std::span<std::byte> host) const;

  /// Later work in `stream` waits for the work on this array so far.
  void hand_to(Stream stream) const;

 private:
  std::shared_ptr<void> memory_;
  ArrayView view_;
};

}  // namespace kernlet
