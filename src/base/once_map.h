#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace kernlet::detail {

/// A map whose values are each made once, at first use, and then stay where they are. Different
/// keys are made in parallel. One whose making throws is tried again next time.
template <class Key, class T>
class OnceMap {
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
