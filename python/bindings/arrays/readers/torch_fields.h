#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "bindings/arrays/readers/fields.h"
#include "bindings/objects.h"
#include "kernlet/base/array_view.h"

namespace kernlet::python {

/// Reads a tensor from its TensorImpl and StorageImpl, several times faster than torch exports it.
///
/// torch's exchange table also overlooks that a tensor is lazily negated or that its storage has
/// been freed, and asking about just one such thing costs more than all the rest. So this finds the
/// fields by comparing memory with torch's getters. Where they are not found, it knows no tensor.
class TorchFields {
 public:
  /// Tensors that have passed the full checks, and that agree in the three words that decide them.
  struct Kind {
    std::uint64_t dispatch_keys;
    /// The dtype, the device, and flags such as whether a subclass supplies the sizes.
    std::uint64_t type_word;
    /// A copy-on-write storage has its own, and must be left to torch.
    std::uintptr_t storage_deleter;
    DType dtype;
    std::uint32_t item_size;
    Device device;
  };

  /// Null unless such a tensor has been through learn().
  const Kind* kind_of(PyObject* tensor) {
    if (!kinds_.empty() && matches(kinds_[last_], tensor)) [[likely]] {
      return &kinds_[last_];
    }
    return search(tensor);
  }

  /// Of a tensor of that kind. False if its layout is not in these fields.
  bool read(PyObject* tensor, const Kind& kind, ArrayView& view) const {
    const char* keys = impl(tensor) + keys_offset_;
    const auto rank = field_at<std::uint64_t>(keys - kRankBeforeKeys, 0);
    char* start = field_at<char*>(storage(tensor), data_offset_);
    if (!has_layout_ || rank > kInlineAxes || !start) return false;
    const auto* sizes = reinterpret_cast<const std::int64_t*>(keys - kRankBeforeKeys + 8);
    const auto offset = field_at<std::int64_t>(keys - kOffsetBeforeKeys, 0);
    view.assign(start + offset * kind.item_size, kind.dtype, kind.item_size, kind.device,
                static_cast<int>(rank), sizes, sizes + kInlineAxes, kind.item_size);
    return view.count() > 0;
  }

  /// For a tensor of a known kind: whether its storage reaches `end`.
  bool stores(PyObject* tensor, std::uintptr_t end) const {
    const auto start = field_at<std::uintptr_t>(storage(tensor), data_offset_);
    return start != 0 && end <= start + field_at<std::uintptr_t>(storage(tensor), size_offset_);
  }

  /// The tensor has passed the full checks, and torch has exported it as `view`.
  void learn(nb::handle tensor, const ArrayView& view);

  /// Tells autograd that the tensor was changed in place.
  void increment_version(PyObject* tensor) {
    if (version_route_ != VersionRoute::Field) [[unlikely]] {
      increment_through_torch(tensor);
    } else if (std::atomic<std::uint32_t>* version = version_of(tensor)) {
      // With no bus lock. Two threads that write one tensor at once still leave it changed.
      version->store(version->load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }
  }

 private:
  // From c10/core/TensorImpl.h. learn() compares what they give with torch's own export.
  static constexpr std::size_t kInlineAxes = 5;
  static constexpr std::size_t kRankBeforeKeys = 112;
  static constexpr std::size_t kOffsetBeforeKeys = 24;
  static constexpr std::size_t kCounterAfterStorage = 24;
  static constexpr std::size_t kVersionInCounter = 16;

  enum class VersionRoute : std::uint8_t { Undecided, Field, Torch };

  const char* impl(PyObject* tensor) const { return field_at<const char*>(tensor, impl_offset_); }
  const void* storage(PyObject* tensor) const {
    return field_at<const void*>(impl(tensor), storage_offset_);
  }
  std::uint64_t dispatch_keys(PyObject* tensor) const {
    return field_at<std::uint64_t>(impl(tensor), keys_offset_);
  }
  std::uint64_t type_word(PyObject* tensor) const {
    return field_at<std::uint64_t>(impl(tensor), keys_offset_ - 8);
  }
  std::uintptr_t storage_deleter(PyObject* tensor) const {
    return storage(tensor) ? field_at<std::uintptr_t>(storage(tensor), data_offset_ + 8) : 1;
  }
  /// Null for an inference tensor, which has no version.
  std::atomic<std::uint32_t>* version_of(PyObject* tensor) const {
    char* counter = field_at<char*>(impl(tensor), storage_offset_ + kCounterAfterStorage);
    return counter ? reinterpret_cast<std::atomic<std::uint32_t>*>(counter + kVersionInCounter)
                   : nullptr;
  }
  bool matches(const Kind& kind, PyObject* tensor) const {
    return kind.dispatch_keys == dispatch_keys(tensor) && kind.type_word == type_word(tensor) &&
           kind.storage_deleter == storage_deleter(tensor);
  }

  const Kind* search(PyObject* tensor);
  bool locate_fields(nb::handle tensor);
  [[gnu::cold]] void increment_through_torch(nb::handle tensor);

  std::vector<Kind> kinds_;
  std::size_t last_ = 0;
  std::size_t impl_offset_ = 0;
  std::size_t keys_offset_ = 0;
  std::size_t storage_offset_ = 0;
  std::size_t data_offset_ = 0;
  std::size_t size_offset_ = 0;
  bool unavailable_ = false;
  bool has_layout_ = true;
  VersionRoute version_route_ = VersionRoute::Undecided;
};

}  // namespace kernlet::python
