#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace kernlet::detail {

/// One object for each distinct binary, so that it is loaded once. `Binary` is made from its bytes,
/// which bytes() gives back.
template <class Binary>
class BinaryRegistry {
 public:
  static std::shared_ptr<const Binary> get(std::string bytes) {
    static auto& registry = *new BinaryRegistry;
    return registry.find_or_add(std::move(bytes));
  }

 private:
  /// The latest few outlive their owners, so that a kernel made inside a loop stays loaded.
  static constexpr std::size_t kKept = 8;

  std::shared_ptr<const Binary> find_or_add(std::string bytes) {
    const std::size_t hash = std::hash<std::string>()(bytes);
    std::shared_ptr<const Binary> evicted;  // Unloaded after the lock, since that may wait.
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Binary> binary = by_hash_[hash].lock();
    if (!binary || binary->bytes() != bytes) {
      by_hash_[hash] = binary = std::make_shared<const Binary>(std::move(bytes));
      std::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
    }
    std::erase(latest_, binary);
    latest_.push_front(binary);
    if (latest_.size() > kKept) {
      evicted = std::move(latest_.back());
      latest_.pop_back();
    }
    return binary;
  }

  std::mutex mutex_;  // Guards both.
  std::unordered_map<std::size_t, std::weak_ptr<const Binary>> by_hash_;
  std::deque<std::shared_ptr<const Binary>> latest_;
};

}  // namespace kernlet::detail
