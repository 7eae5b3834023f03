#include "kernlet/base/array_view.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

using detail::cat;

[[noreturn, gnu::cold]] void refuse(const char* reason) { throw ArgumentValueError(reason); }

constexpr dlpack::DataType kSingleFp4 = {17, 4, 1};

/// JAX counts FP4 values, where torch counts the bytes that hold two.
[[gnu::noinline]] void assign_packed_fp4(ArrayView& view, dlpack::Tensor tensor) {
  view.assign(&view, DType::Uint8, 1, Device::any(), tensor.ndim, tensor.shape, tensor.strides, 1);
  if (tensor.ndim == 0 || !view.contiguous() || tensor.shape[tensor.ndim - 1] % 2 != 0) {
    refuse("FP4 values are passed in pairs. Make the array C-contiguous, with an even last axis.");
  }
  std::vector<std::int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  shape.back() /= 2;
  tensor.shape = shape.data();
  tensor.strides = nullptr;
  tensor.dtype.lanes = 2;
  view.assign(tensor);
}

}  // namespace

ArrayView::ArrayView(void* data, DType dtype, std::uint32_t item_size, Extents shape, Device device,
                     Extents strides) {
  if (!strides.empty() && strides.size() != shape.size()) {
    throw ArgumentValueError(cat("An array of rank ", shape.size(), " has ", strides.size(),
                                 " strides. Give one for each axis, or none for C order."));
  }
  assign(data, dtype, item_size, device, static_cast<int>(shape.size()), shape.data(),
         strides.empty() ? nullptr : strides.data(), item_size);
}

void ArrayView::assign(void* data, DType dtype, std::uint32_t item_size, Device device, int rank,
                       const std::int64_t* shape, const std::int64_t* strides,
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
  count_ = count;
  stream_ = nullptr;
  item_size_ = item_size;
  device_ = device;
  rank_ = rank;
  dtype_ = dtype;
  stream_role_ = StreamRole::None;
  contiguous_ = contiguous || count == 0;
  read_only_ = false;
}

void ArrayView::assign(const dlpack::Tensor& tensor) {
  if (tensor.dtype == kSingleFp4) [[unlikely]] {
    assign_packed_fp4(*this, tensor);
    return;
  }
  const std::uint32_t bits = std::uint32_t{tensor.dtype.bits} * tensor.dtype.lanes;
  if (bits == 0 || bits % 8 != 0) {
    refuse("The array's items are not whole bytes. Pass its packed bytes as uint8.");
  }
  void* data = tensor.data ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  assign(data, dlpack::to_dtype(tensor.dtype), bits / 8, dlpack::to_device(tensor.device),
         tensor.ndim, tensor.shape, tensor.strides, bits / 8);
}

std::string ArrayView::shape_text() const {
  const char* ending = rank_ > kMaxRank ? ", ...)" : ")";
  return cat('(', detail::join(shape(), ", "), rank_ == 1 ? ",)" : ending);
}

}  // namespace kernlet
