#pragma once

#include "kernlet/base/array_view.h"

// For arrays of at most ArrayView::kMaxRank axes.
namespace kernlet::detail {

/// Whether two of its items may be in the same place.
bool overlaps_itself(const ArrayView& array);
/// False only if they surely share no byte.
bool may_overlap(const ArrayView& first, const ArrayView& second);
/// False only if surely no item has the byte at this address.
bool may_have_byte(const ArrayView& array, std::uintptr_t address);
/// Whether each item of one is the same item of the other, once they are broadcast.
bool is_same_view(const ArrayView& first, const ArrayView& second);

}  // namespace kernlet::detail
