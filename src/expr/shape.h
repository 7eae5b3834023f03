#pragma once

#include <compare>
#include <cstdint>

namespace kernlet::detail::expr {

/// Some of a matrix's two axes. Rows is axis -2, and Columns is axis -1.
enum class Axes : std::uint8_t { None, Rows, Columns, Both };

inline bool has_rows(Axes axes) { return axes == Axes::Rows || axes == Axes::Both; }
inline bool has_columns(Axes axes) { return axes == Axes::Columns || axes == Axes::Both; }

/// A value's shape, beside the accumulator's M by N.
struct Shape {
  bool is_reduced() const { return reduced != Axes::None; }
  /// Its items for each two columns of the accumulator.
  int items_per_pair() const { return 1 << (width + 1); }
  std::int64_t rows(std::int64_t m) const { return has_rows(reduced) ? 1 : m; }
  std::int64_t columns(std::int64_t n) const {
    return has_columns(reduced) ? 1 : n * items_per_pair() / 2;
  }
  auto operator<=>(const Shape&) const = default;

  /// -1, 0 or 1, for N / 2, N or 2N columns. It is 0 once the columns are reduced.
  int width = 0;
  Axes reduced = Axes::None;
  /// Whether the reduced axes stay, with size 1.
  bool keepdims = false;
};

}  // namespace kernlet::detail::expr
