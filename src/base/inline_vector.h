#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <memory>
#include <type_traits>

#include "kernlet/base/error.h"

namespace kernlet::detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_more_items() {
  throw Error("The call has more parts than kernlet has room for. Please report this.");
}

/// A list of plain values that never allocates, for the warm path. Its callers refuse more items
/// than it holds, each in its own words.
template <class T, std::size_t kCapacity>
class InlineVector {
 public:
  // The items past the size are never initialised or copied.
  InlineVector() {}  // NOLINT(modernize-use-equals-default)
  InlineVector(const InlineVector& other) { *this = other; }
  InlineVector& operator=(const InlineVector& other) {
    if (this == &other) return *this;
    size_ = other.size_;
    std::uninitialized_copy_n(other.items_, size_, items_);
    return *this;
  }
  ~InlineVector() = default;

  T& push_back(const T& item) {
    if (size_ == kCapacity) [[unlikely]] {
      refuse_more_items();
    }
    return *std::construct_at(items_ + size_++, item);
  }
  void pop_back() { --size_; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

  bool operator==(const InlineVector& other) const { return std::ranges::equal(*this, other); }
  auto operator<=>(const InlineVector& other) const
    requires std::three_way_comparable<T>
  {
    return std::lexicographical_compare_three_way(begin(), end(), other.begin(), other.end());
  }

 private:
  static_assert(std::is_trivially_destructible_v<T>);

  std::size_t size_ = 0;
  union {
    T items_[kCapacity];
  };
};

}  // namespace kernlet::detail
