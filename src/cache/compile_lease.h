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
/// A lease is a numbered ".claim" file, created with O_EXCL because a network file system may have
/// no locks. Its owner appends to it as a heartbeat. Waiters never delete the lease of a dead or
/// silent owner, since they would race to do so. They compete for the next number instead.
class CompileLease {
 public:
  /// Waits while another has the lease. Gives null once `done` is true, which is asked again after
  /// the lease is won; and if no lease can be made, as in a read-only folder.
  static std::unique_ptr<CompileLease> acquire(const CacheFolder& folder, const std::string& group,
                                               const std::function<bool()>& done);

  CompileLease(fs::path stem, int number);
  ~CompileLease();
  CompileLease(const CompileLease&) = delete;
  CompileLease& operator=(const CompileLease&) = delete;

 private:
  fs::path stem_;
  int number_;
  std::jthread heartbeat_;
};

}  // namespace kernlet::detail
