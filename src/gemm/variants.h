#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "gemm/problem.h"

namespace kernlet::detail {

/// All that picks one of an engine's kernels, apart from the epilogue's function.
struct VariantKey {
  /// From the problem's dtypes, layouts and roles. `choices` are the engine's own.
  VariantKey(const Problem& problem, std::array<int, 8> choices);

  auto operator<=>(const VariantKey&) const = default;

  std::array<int, 8> own;
  std::array<std::uint8_t, 5 + gemm::Epilogue::kMostOperands> common{};
};

/// As a template argument in generated source.
inline const char* truth(bool value) { return value ? "true" : "false"; }

/// Defines, in the global namespace, the type Fused: the epilogue with the problem's roles and
/// output. <kernlet/gemm/epilogue.cuh> must come before it.
std::string epilogue_source(const gemm::Epilogue& epilogue, const Problem& problem);

/// A value of that type: the output, then at least one operand.
struct FusedParameter {
  explicit FusedParameter(const Problem& problem);

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(tensors, count)); }

  std::size_t count;
  TensorArg tensors[1 + gemm::Epilogue::kMostOperands];
};

/// Makes each value once, and different ones side by side. One that fails is tried again next time.
template <class Key, class T>
class MadeOnce {
 public:
  template <class Make>
  const T& get(const Key& key, const Make& make) {
    Slot& slot = find(key);
    const std::scoped_lock lock(slot.mutex);
    if (!slot.value) slot.value.emplace(make());
    return *slot.value;
  }

 private:
  struct Slot {
    std::mutex mutex;  // Held while the value is made.
    std::optional<T> value;
  };

  Slot& find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    return slots_[key];
  }

  std::mutex mutex_;  // Guards the map, and not its slots.
  std::map<Key, Slot> slots_;
};

}  // namespace kernlet::detail
