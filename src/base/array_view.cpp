#include "kernlet/base/array_view.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet {

using detail::cat;

void ArrayView::refuse(const char* reason) { throw ArgumentValueError(reason); }

ArrayView::ArrayView(void* data, DType dtype, std::uint32_t item_size, Extents shape, Device device,
                     Extents strides) {
  if (!strides.empty() && strides.size() != shape.size()) {
    throw ArgumentValueError(cat("An array of rank ", shape.size(), " has ", strides.size(),
                                 " strides. Give one for each axis, or none for C order."));
  }
  assign(data, dtype, item_size, device, static_cast<int>(shape.size()), shape.data(),
         strides.empty() ? nullptr : strides.data(), item_size);
}

// JAX counts FP4 values, where torch counts the bytes that hold two.
void ArrayView::assign_unusual(const dlpack::Tensor& tensor) {
  constexpr dlpack::DataType kSingleFp4 = {17, 4, 1};
  if (tensor.dtype != kSingleFp4)
    refuse("The array's items are not whole bytes. Pass its packed bytes as uint8.");
  assign(this, DType::Uint8, 1, Device::any(), tensor.ndim, tensor.shape, tensor.strides, 1);
  if (tensor.ndim == 0 || !contiguous() || tensor.shape[tensor.ndim - 1] % 2 != 0) {
    refuse("FP4 values are passed in pairs. Make the array C-contiguous, with an even last axis.");
  }
  std::vector<std::int64_t> sizes(tensor.shape, tensor.shape + tensor.ndim);
  sizes.back() /= 2;
  dlpack::Tensor pairs = tensor;
  pairs.shape = sizes.data();
  pairs.strides = nullptr;
  pairs.dtype.lanes = 2;
  assign(pairs);
}

std::string ArrayView::shape_text() const {
  const char* ending = rank_ > kMaxRank ? ", ...)" : ")";
  return cat('(', detail::join(shape(), ", "), rank_ == 1 ? ",)" : ending);
}

}  // namespace kernlet
