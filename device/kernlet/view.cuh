// kernlet::View<T, Rank>: a kernel parameter that takes an array of any strides.
#pragma once

namespace kernlet {

/// Sizes and strides are 64-bit, and strides count items; they may be zero or negative. A view of
/// const T takes read-only arrays. Indices are not checked.
// The odd names keep the user's macros out, and src/launch/conversion.cpp writes the fields.
template <class KlT, int KlRank>
class View {
  static_assert(KlRank >= 0 && KlRank <= 8, "a View has 0 to 8 axes");

 public:
  using value_type = KlT;

  __device__ static constexpr int rank() { return KlRank; }

  template <class... KlIndices>
  __device__ KlT& operator()(KlIndices... kl_indices) const {
    static_assert(sizeof...(KlIndices) == KlRank, "a View takes one index for each axis");
    long long kl_offset = 0;
    [[maybe_unused]] int kl_axis = 0;
    ((kl_offset += static_cast<long long>(kl_indices) * stride(kl_axis++)), ...);
    return kl_data_[kl_offset];
  }

  __device__ long long size(int kl_axis) const { return kl_layout_[kl_axis]; }
  __device__ long long stride(int kl_axis) const { return kl_layout_[KlRank + kl_axis]; }
  /// The item whose indices are all zero.
  __device__ KlT* data() const { return kl_data_; }

  /// The number of items.
  __device__ long long size() const {
    long long kl_count = 1;
    for (int kl_axis = 0; kl_axis != KlRank; ++kl_axis) kl_count *= size(kl_axis);
    return kl_count;
  }

 private:
  KlT* kl_data_;
  long long kl_layout_[KlRank > 0 ? 2 * KlRank : 1];  // The sizes, then the strides.
};

}  // namespace kernlet
