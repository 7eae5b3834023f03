#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "cache/folder.h"

namespace kernlet::detail {

/// Tells other threads, processes and machines that an entry is being made, so that they wait for
/// it. It only saves work: two that make the same entry both get a right one.
///
/// It is a file made with O_EXCL, since a network file system may have no locks. Its owner keeps
/// adding to it. One whose owner is dead or silent is never removed by those who wait, who would
/// race to do so: they compete for the next number instead.
class Claim {
 public:
  /// Waits while another has the claim. Gives null once `done` is true, which is asked again after
  /// the claim is won; and if no claim can be made, as in a read-only folder.
  static std::unique_ptr<Claim> acquire(const CacheFolder& folder, const std::string& group,
                                        const std::function<bool()>& done);

  Claim(fs::path stem, int number);
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  fs::path stem_;
  int number_;
  std::jthread heartbeat_;
};

}  // namespace kernlet::detail
