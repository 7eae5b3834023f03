#include "sequence/placeholder.h"

#include <vector>

#include "base/byte_range.h"
#include "base/text.h"
#include "kernlet/base/error.h"
#include "sequence/assignments.h"

namespace kernlet {
namespace {

using detail::cat;
using Sizes = std::vector<std::int64_t>;

Sizes copy_of(Extents sizes) { return {sizes.begin(), sizes.end()}; }

bool is_within(const ArrayView& part, const ArrayView& whole) {
  return part.count() == 0 || detail::byte_range(whole).contains(detail::byte_range(part));
}

}  // namespace

Placeholder::operator Argument() const { return Argument(*state_); }

bool Placeholder::is_array() const { return state_->whole.has_value(); }
bool Placeholder::is_null() const { return state_->is_null; }

Scalar Placeholder::value() const {
  if (const std::optional<Scalar>& value = state_->static_value) return *value;
  throw ArgumentTypeError(cat("The function reads ", state_->got,
                              ", which would freeze it. List a number that decides a grid, a loop "
                              "or a branch in SequenceOptions::static_arguments."));
}

const ArrayView& Placeholder::layout() const {
  if (const ArrayView* array = state_->layout()) return *array;
  throw ArgumentTypeError(
      cat("Expected an array, got ", state_->got, ", which is none. Pass an array there."));
}

DType Placeholder::dtype() const { return layout().dtype(); }
std::uint32_t Placeholder::item_size() const { return layout().item_size(); }
Device Placeholder::device() const { return layout().device(); }
std::int64_t Placeholder::count() const { return layout().count(); }
std::span<const std::int64_t> Placeholder::shape() const { return layout().shape(); }
std::span<const std::int64_t> Placeholder::byte_strides() const { return layout().byte_strides(); }

Placeholder Placeholder::transposed() const {
  Sizes sizes = copy_of(shape());
  Sizes strides = copy_of(byte_strides());
  if (sizes.size() >= 2) {
    std::swap(sizes.back(), sizes[sizes.size() - 2]);
    std::swap(strides.back(), strides[sizes.size() - 2]);
  }
  return view(0, sizes, strides);
}

Placeholder Placeholder::operator[](std::int64_t index) const {
  return slice(0, index, index + 1).view(0, shape().subspan(1), byte_strides().subspan(1));
}

Placeholder Placeholder::slice(int axis, std::int64_t start, std::int64_t stop) const {
  if (axis < 0 || axis >= layout().rank() || start < 0 || start > stop || stop > shape()[axis]) {
    throw ArgumentValueError(cat("The shape ", layout().shape_text(), " has no places ", start,
                                 " up to ", stop, " along axis ", axis, ". Slice within it."));
  }
  Sizes sizes = copy_of(shape());
  sizes[axis] = stop - start;
  return view(start * byte_strides()[axis], sizes, byte_strides());
}

Placeholder Placeholder::view(std::int64_t byte_offset, Extents shape, Extents byte_strides) const {
  const ArrayView& from = layout();
  if (shape.size() != byte_strides.size() || shape.size() > ArrayView::kMaxRank)
    throw ArgumentValueError(
        cat("A view needs a stride for each size, and at most ", ArrayView::kMaxRank, " of them."));
  const auto state = std::make_shared<detail::PlaceholderState>(*state_);
  ArrayView& part = state->part.emplace();
  part.assign(static_cast<char*>(from.data()) + byte_offset, from.dtype(), from.item_size(),
              from.device(), static_cast<int>(shape.size()), shape.data(), byte_strides.data(), 1);
  part.set_field_dtype(from.field_dtype());
  if (!state->whole || !is_within(part, *state->whole))
    throw ArgumentValueError(cat("The view reaches outside ", state->got, ". Make it smaller."));
  return Placeholder(state);
}

void Placeholder::zero() const { detail::trace_zero(*this); }
void Placeholder::fill(const Argument& value) const { detail::trace_fill(*this, value); }
void Placeholder::copy_from(const Argument& source) const { detail::trace_copy(*this, source); }

Placeholder Placeholder::unchecked() const {
  layout();
  const auto state = std::make_shared<detail::PlaceholderState>(*state_);
  state->unchecked = true;
  return Placeholder(state);
}

}  // namespace kernlet
