#pragma once

#include <optional>

namespace kernlet {

/// While it lives, this thread's launches wait, and are checked for accesses out of bounds, races
/// and their kin, which throw KernelError. Without one, KERNLET_CHECK=1 decides for every thread.
class Checking {
 public:
  explicit Checking(bool enabled = true);
  ~Checking();
  Checking(const Checking&) = delete;
  Checking& operator=(const Checking&) = delete;

 private:
  std::optional<bool> outer_;
};

}  // namespace kernlet
