#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>

#include "kernlet/base/array_traits.h"
#include "kernlet/base/dlpack.h"
#include "kernlet/base/dtype.h"
#include "kernlet/base/place.h"

namespace kernlet {

/// Sizes or strides: a braced list, or any contiguous range of int64_t.
struct Extents : std::span<const std::int64_t> {
  using span::span;
  Extents(std::span<const std::int64_t> sizes) : span(sizes) {}
  Extents(std::initializer_list<std::int64_t> list) : span(list.begin(), list.size()) {}
};

/// What an array's stream means to a launch.
enum class StreamRole : std::uint8_t {
  None,     ///< The array has no stream.
  Current,  ///< Its library's current stream. A launch that names a stream ignores it.
  Owner,    ///< The stream that holds its pending work. Every launch is ordered with it.
};

/// Describes an array that someone else owns. It keeps its own copy of the layout.
class ArrayView {
 public:
  /// Sizes and strides are kept for this many axes. A pointer parameter takes any rank.
  static constexpr int kMaxRank = 8;

  /// Uninitialised, until assign().
  ArrayView() {}  // NOLINT(modernize-use-equals-default): "= default" would zero it on hot paths

  /// `strides` count items; none means C order. A pointer to const gives a read-only view.
  template <class T>
  ArrayView(T* data, Extents shape, Device device, Extents strides = {})
      : ArrayView(const_cast<std::remove_const_t<T>*>(data), dtype_of<T>(), sizeof(T), shape,
                  device, strides) {
    set_read_only(std::is_const_v<T>);
    set_field_dtype(field_dtype_of<T>());
  }

  /// For dtypes with no host type, such as BFloat16.
  ArrayView(void* data, DType dtype, Extents shape, Device device, Extents strides = {})
      : ArrayView(data, dtype, size_of(dtype), shape, device, strides) {}

  ArrayView(void* data, DType dtype, std::uint32_t item_size, Extents shape, Device device,
            Extents strides = {});

  /// From dlpack.h's DLTensor.
  template <class Tensor>
    requires requires(Tensor t) { t.byte_offset, t.dtype.lanes; }
  explicit ArrayView(const Tensor& t) {
    assign({t.data,
            {static_cast<std::int32_t>(t.device.device_type), t.device.device_id},
            t.ndim,
            {t.dtype.code, t.dtype.bits, t.dtype.lanes},
            t.shape,
            t.strides,
            t.byte_offset});
  }

  /// Makes this a writable view with no stream. `strides` count `stride_unit` bytes; null means C
  /// order. Throws ArgumentValueError for a layout that no array has.
  void assign(void* data, DType dtype, std::uint32_t item_size, Device device, int rank,
              const std::int64_t* shape, const std::int64_t* strides, std::int64_t stride_unit);
  void assign(const dlpack::Tensor& tensor);

  void set_read_only(bool read_only) {
    traits_ = (traits_ & ~detail::traits::kReadOnly) | (read_only ? detail::traits::kReadOnly : 0);
  }
  void set_stream(Stream stream, StreamRole role = StreamRole::Owner) {
    constexpr int kShift = detail::traits::kRoleShift;
    stream_tag_ = role == StreamRole::None ? kNoStream : reinterpret_cast<std::uintptr_t>(stream);
    traits_ = (traits_ & ~detail::traits::kRole) | static_cast<std::uint64_t>(role) << kShift;
  }

  /// Says that each item is a struct of this dtype's values alone, with no padding. It then fits
  /// the vector type of as many values, such as float3.
  void set_field_dtype(DType dtype) { traits_ = detail::traits::with_fields(traits_, dtype); }

  void* data() const { return data_; }
  DType dtype() const { return static_cast<DType>(traits_ & detail::traits::kDType); }
  /// Other, unless set_field_dtype() was called.
  DType field_dtype() const { return detail::traits::fields_of(traits_); }
  std::uint32_t item_size() const { return item_size_; }
  Device device() const {
    return Device::gpu(static_cast<int>(traits_ >> detail::traits::kDeviceShift));
  }
  int rank() const { return rank_; }
  /// The number of items.
  std::int64_t count() const { return count_; }
  /// The first kMaxRank axes.
  std::span<const std::int64_t> shape() const { return {shape_, kept_axes()}; }
  std::span<const std::int64_t> byte_strides() const { return {strides_, kept_axes()}; }
  /// C order with no gaps. The strides of empty arrays and of axes of size 1 do not count.
  bool contiguous() const { return (traits_ & detail::traits::kStrided) == 0; }
  bool read_only() const { return (traits_ & detail::traits::kReadOnly) != 0; }
  Stream stream() const {
    return stream_tag_ == kNoStream ? nullptr : reinterpret_cast<Stream>(stream_tag_);
  }
  StreamRole stream_role() const {
    return static_cast<StreamRole>((traits_ & detail::traits::kRole) >> detail::traits::kRoleShift);
  }

  /// "(2, 3)", as Python prints it.
  std::string shape_text() const;

 private:
  friend class Argument;

  static constexpr std::uintptr_t kNoStream = ~std::uintptr_t{0};

  std::size_t kept_axes() const { return rank_ < kMaxRank ? rank_ : kMaxRank; }

  [[noreturn, gnu::cold]] static void refuse(const char* reason);
  [[gnu::cold]] void assign_unusual(const dlpack::Tensor& tensor);

  void* data_;
  std::uintptr_t stream_tag_;
  std::uint64_t traits_;
  std::int64_t count_;
  std::uint32_t item_size_;
  int rank_;
  std::int64_t shape_[kMaxRank];
  std::int64_t strides_[kMaxRank];
};

// These two are here so that they are inlined: they run for each array of each launch.

[[gnu::always_inline]] inline void ArrayView::assign(void* data, DType dtype,
                                                     std::uint32_t item_size, Device device,
                                                     int rank, const std::int64_t* shape,
                                                     const std::int64_t* strides,
                                                     std::int64_t stride_unit) {
  if (rank < 0 || (rank > 0 && !shape)) refuse("The array has no valid shape. Give it one.");
  std::int64_t count = 1;
  std::int64_t dense = item_size;
  bool contiguous = true;
  bool overflow = false;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t size = shape[axis];
    if (size < 0) refuse("The array has a negative size. Give sizes of 0 or more.");
    std::int64_t stride = dense;
    if (strides)
      overflow |= __builtin_mul_overflow(strides[axis], stride_unit, &stride) && size > 1;
    contiguous &= stride == dense || size == 1;
    if (axis < kMaxRank) {
      shape_[axis] = size;
      strides_[axis] = stride;
    }
    overflow |= __builtin_mul_overflow(count, size, &count);
    overflow |= __builtin_mul_overflow(dense, size, &dense);
  }
  if (overflow) refuse("The array spans more than 2^63 bytes. Check its shape and strides.");
  if (!data && count > 0) {
    refuse("The array has no storage: its data pointer is null. Pass one that holds real data.");
  }
  data_ = data;
  stream_tag_ = kNoStream;
  traits_ = static_cast<std::uint64_t>(dtype) | detail::traits::of(device) |
            (reinterpret_cast<std::uintptr_t>(data) << detail::traits::kAddressShift &
             detail::traits::kAddress) |
            (contiguous || count == 0 ? 0 : detail::traits::kStrided);
  count_ = count;
  item_size_ = item_size;
  rank_ = rank;
}

[[gnu::always_inline]] inline void ArrayView::assign(const dlpack::Tensor& tensor) {
  const std::uint32_t bits = std::uint32_t{tensor.dtype.bits} * tensor.dtype.lanes;
  if (bits == 0 || bits % 8 != 0) {
    assign_unusual(tensor);
    return;
  }
  void* data = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  const Device device = tensor.device.device_type == dlpack::kCuda
                            ? Device::gpu(tensor.device.device_id)
                            : dlpack::to_device(tensor.device);
  assign(data, dlpack::to_dtype(tensor.dtype), bits / 8, device, tensor.ndim, tensor.shape,
         tensor.strides, bits / 8);
}

}  // namespace kernlet
