#include "kernlet/cuda/device_array.h"

#include <cstring>
#include <vector>

#include "base/text.h"
#include "base/tracing.h"
#include "cuda/allocations.h"
#include "cuda/gpu.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet {
namespace {

using detail::cat;
using detail::ContextScope;
using detail::Gpu;

void require_rank(std::size_t rank) {
  if (rank <= ArrayView::kMaxRank) return;
  throw ArgumentValueError(cat("A DeviceArray has at most ", ArrayView::kMaxRank, " axes, got ",
                               rank, ". Merge some of them."));
}

/// Appends the items of a strided host array in C order.
void gather(const ArrayView& array, std::size_t axis, const char* from, std::vector<char>& to) {
  if (axis == array.shape().size()) {
    to.insert(to.end(), from, from + array.item_size());
    return;
  }
  for (std::int64_t i = 0; i < array.shape()[axis]; ++i) {
    gather(array, axis + 1, from + i * array.byte_strides()[axis], to);
  }
}

Extents copyable_shape(const ArrayView& source) {
  detail::refuse_while_tracing("A copy to the GPU");
  require_rank(source.rank());
  if (source.device().is_gpu() && !source.contiguous()) {
    throw ArgumentValueError(
        "Only a C-contiguous GPU array can be copied. Make it contiguous first.");
  }
  return source.shape();
}

}  // namespace

DeviceArray::DeviceArray(Extents shape, DType dtype, Device device, std::uint32_t item_size) {
  require_rank(shape.size());
  if (size_of(dtype) != 0) item_size = size_of(dtype);
  if (item_size == 0) {
    throw ArgumentTypeError(cat("An array of ", name_of(dtype), " items needs an item size."));
  }
  if (device.is_any()) device = current_gpu();
  // The shape is checked, on a stand-in address, before its size is trusted.
  view_ = ArrayView(this, dtype, item_size, shape, device);
  memory_ = detail::allocate(Gpu::get(device), byte_size());
  view_ = ArrayView(memory_.get(), dtype, item_size, shape, device);
  view_.set_stream(nullptr, StreamRole::Owner);
}

DeviceArray::DeviceArray(const ArrayView& source, Device device)
    : DeviceArray(copyable_shape(source), source.dtype(),
                  device.is_any() && source.device().is_gpu() ? source.device() : device,
                  source.item_size()) {
  view_.set_field_dtype(source.field_dtype());
  if (byte_size() == 0) return;
  std::vector<char> packed;
  if (!source.contiguous()) {
    packed.reserve(byte_size());
    gather(source, 0, static_cast<const char*>(source.data()), packed);
  }
  if (source.device().is_gpu()) Gpu::get(source.device()).wait();
  const void* from = source.contiguous() ? source.data() : packed.data();
  Gpu::get(view_.device()).copy_in_order(view_.data(), from, byte_size());
}

void DeviceArray::copy_to(std::span<std::byte> host) const {
  detail::refuse_while_tracing("A copy to the host");
  if (host.size() != byte_size()) {
    throw ArgumentValueError(cat("The array has ", detail::counted(byte_size(), "byte"),
                                 " and the destination has ", host.size(), ". Make them equal."));
  }
  if (!host.empty()) Gpu::get(view_.device()).copy_in_order(host.data(), view_.data(), host.size());
}

void DeviceArray::hand_to(Stream stream) const {
  const ContextScope scope(Gpu::get(view_.device()));
  if (!detail::is_capturing(stream)) detail::order_streams(nullptr, stream);
}

}  // namespace kernlet
