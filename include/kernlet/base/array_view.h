#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>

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
    read_only_ = std::is_const_v<T>;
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

  void set_read_only(bool read_only) { read_only_ = read_only; }
  void set_stream(Stream stream, StreamRole role = StreamRole::Owner) {
    stream_ = stream;
    stream_role_ = role;
  }

  void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  std::uint32_t item_size() const { return item_size_; }
  Device device() const { return device_; }
  int rank() const { return rank_; }
  /// The number of items.
  std::int64_t count() const { return count_; }
  /// The first kMaxRank axes.
  std::span<const std::int64_t> shape() const { return {shape_, kept_axes()}; }
  std::span<const std::int64_t> byte_strides() const { return {strides_, kept_axes()}; }
  /// C order with no gaps. The strides of empty arrays and of axes of size 1 do not count.
  bool contiguous() const { return contiguous_; }
  bool read_only() const { return read_only_; }
  Stream stream() const { return stream_; }
  StreamRole stream_role() const { return stream_role_; }

  /// "(2, 3)", as Python prints it.
  std::string shape_text() const;

 private:
  std::size_t kept_axes() const { return rank_ < kMaxRank ? rank_ : kMaxRank; }

  void* data_;
  std::int64_t count_;
  Stream stream_;
  std::uint32_t item_size_;
  Device device_;
  int rank_;
  DType dtype_;
  StreamRole stream_role_;
  bool contiguous_;
  bool read_only_;
  std::int64_t shape_[kMaxRank];
  std::int64_t strides_[kMaxRank];
};

}  // namespace kernlet
