// mma.h: a warp's matrix products. Each lane holds the items that it would on a GPU's mma.sync.
#pragma once

#include <kernlet/host/halves.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

/// To nearest, with ties away from zero.
inline float __float_to_tf32(float kl_x) {
  return isfinite(kl_x) ? __uint_as_float((__float_as_uint(kl_x) + 0x1000) & ~0x1fffU) : kl_x;
}

template <class KlUse, int KlM, int KlN, int KlK, class KlT, class KlLayout = void>
class fragment {
  static constexpr bool kl_is_a = std::is_same_v<KlUse, matrix_a>;
  static constexpr bool kl_is_b = std::is_same_v<KlUse, matrix_b>;
  static constexpr bool kl_is_tf32 = std::is_same_v<KlT, precision::tf32>;
  // B is spread over the lanes as its transpose is.
  static constexpr int kl_rows = kl_is_b ? KlN : KlM, kl_columns = kl_is_a || kl_is_b ? KlK : KlN;
  static constexpr int kl_own = kl_rows * kl_columns / 32;

 public:
  using element_type = KlT;
  using storage_element_type = std::conditional_t<kl_is_tf32, float, KlT>;
  // Operands of half hold their items more than once.
  enum {
    num_elements = (kl_is_a || kl_is_b) && std::is_same_v<KlT, __half> ? 16 : kl_own,
    num_storage_elements = num_elements
  };

  /// Where item `kl_i` is in a matrix with these strides.
  static size_t kl_offset(int kl_i, size_t kl_row_stride, size_t kl_column_stride) {
    constexpr int kl_run = kl_own > 1 ? 2 : 1;
    const int kl_lane = kernlet_host::kl_lane(), kl_tile = kl_i % kl_own / kl_run;
    const int kl_row = kl_tile % (kl_rows / 8) * 8 + kl_lane / 4;
    const int kl_column = (kl_tile / (kl_rows / 8) * 4 + kl_lane % 4) * kl_run + kl_i % kl_run;
    return kl_is_b ? kl_column * kl_row_stride + kl_row * kl_column_stride
                   : kl_row * kl_row_stride + kl_column * kl_column_stride;
  }
  static size_t kl_offset(int kl_i, unsigned kl_stride, layout_t kl_layout) {
    return kl_layout == mem_row_major ? kl_offset(kl_i, kl_stride, size_t{1})
                                      : kl_offset(kl_i, 1, size_t{kl_stride});
  }

  /// Writes this lane's part of the matrix, row-major, as the tensor cores read it.
  void kl_share(double* kl_matrix) const {
    for (int kl_i = 0; kl_i < kl_own; ++kl_i) {
      double& kl_item = kl_matrix[kl_offset(kl_i, kl_is_b ? KlN : KlK, mem_row_major)];
      if constexpr (kl_is_tf32) {
        kl_item = __uint_as_float(__float_as_uint(x[kl_i]) & ~0x1fffU);
      } else {
        kl_item = x[kl_i];
      }
    }
  }

  storage_element_type x[num_elements];
};

template <class KlFragment>
void fill_fragment(KlFragment& kl_f, const typename KlFragment::storage_element_type& kl_value) {
  for (auto& kl_item : kl_f.x) kl_item = kl_value;
}

template <class KlFragment>
void load_matrix_sync(KlFragment& kl_f, const typename KlFragment::storage_element_type* kl_from,
                      unsigned kl_stride, layout_t kl_layout) {
  __syncwarp();
  for (int kl_i = 0; kl_i < kl_f.num_elements; ++kl_i)
    kl_f.x[kl_i] = kl_from[kl_f.kl_offset(kl_i, kl_stride, kl_layout)];
  __syncwarp();
}

template <class KlUse, int KlM, int KlN, int KlK, class KlT, class KlLayout, class KlItem>
void load_matrix_sync(fragment<KlUse, KlM, KlN, KlK, KlT, KlLayout>& kl_f, const KlItem* kl_from,
                      unsigned kl_stride) {
  static_assert(!std::is_void_v<KlLayout>, "an accumulator is loaded with a layout");
  load_matrix_sync(kl_f, kl_from, kl_stride,
                   std::is_same_v<KlLayout, row_major> ? mem_row_major : mem_col_major);
}

template <int KlM, int KlN, int KlK, class KlT>
void store_matrix_sync(KlT* kl_to, const fragment<accumulator, KlM, KlN, KlK, KlT>& kl_f,
                       unsigned kl_stride, layout_t kl_layout) {
  __syncwarp();
  for (int kl_i = 0; kl_i < kl_f.num_elements; ++kl_i)
    kl_to[kl_f.kl_offset(kl_i, kl_stride, kl_layout)] = kl_f.x[kl_i];
  __syncwarp();
}

template <int KlM, int KlN, int KlK, class KlD, class KlT, class KlLayoutA, class KlLayoutB,
          class KlC>
void mma_sync(fragment<accumulator, KlM, KlN, KlK, KlD>& kl_d,
              const fragment<matrix_a, KlM, KlN, KlK, KlT, KlLayoutA>& kl_a,
              const fragment<matrix_b, KlM, KlN, KlK, KlT, KlLayoutB>& kl_b,
              const fragment<accumulator, KlM, KlN, KlK, KlC>& kl_c, bool kl_saturates = false) {
  // A worker runs one warp at a time between barriers, so the warps share these.
  static __shared__ double kl_left[KlM * KlK], kl_right[KlK * KlN];
  __syncwarp();
  kl_a.kl_share(kl_left);
  kl_b.kl_share(kl_right);
  __syncwarp();
  for (int kl_i = 0; kl_i < kl_d.num_elements; ++kl_i) {
    const int kl_at = kl_d.kl_offset(kl_i, KlN, mem_row_major);
    double kl_sum = kl_c.x[kl_i];
    for (int kl_k = 0; kl_k < KlK; ++kl_k)
      kl_sum += kl_left[kl_at / KlN * KlK + kl_k] * kl_right[kl_k * KlN + kl_at % KlN];
    if constexpr (std::is_integral_v<KlD>) {
      kl_d.x[kl_i] = kl_saturates ? kernlet_host::kl_saturate<int>(kl_sum) : int(int64_t(kl_sum));
    } else {
      kl_d.x[kl_i] = kl_sum;
    }
  }
}

}  // namespace nvcuda::wmma
