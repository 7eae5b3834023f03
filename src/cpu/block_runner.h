#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cpu/block_observer.h"
#include "cpu/fiber.h"
#include "kernlet/detail/host_abi.h"

namespace kernlet::detail {

/// Runs blocks on one worker thread. Each of a block's threads runs until it waits or returns, and
/// has a fiber only while it is waiting or running.
class BlockRunner {
 public:
  /// Fills in the callbacks through which a kernel waits and fails.
  static void connect(KernletLaunch& launch);

  /// Runs blocks `first` to `last` - 1, counted x first. Throws KernelError, without the kernel's
  /// name.
  void run(const KernletEntry& entry, const KernletLaunch& launch, bool waits, std::uint64_t first,
           std::uint64_t last, BlockObserver* observer);

  /// For code that a kernel calls, whose frames no exception can pass. If `work` throws, the kernel
  /// is abandoned, and run() throws that.
  template <class Work>
  static void from_kernel(const Work& work) {
    try {
      work();
      return;
    } catch (const std::exception&) {
      keep_exception();
    }
    leave_kernel();
  }

  /// Frees the stacks beyond this many.
  void trim(std::size_t stacks);

 private:
  enum class State : std::uint8_t { Ready, Waiting, Returned };

  struct Thread {
    State state;
    KernletWait what;
    unsigned mask;
    unsigned source;
    unsigned long long value;
    unsigned long long result;
    Fiber* fiber;
    KernletIndex index;
  };

  static unsigned long long wait(KernletWait what, unsigned mask, unsigned long long value,
                                 unsigned source);
  static void fail(const char* what, const char* file, unsigned line, KernletIndex thread);
  static void keep_exception();
  static void leave_kernel();
  static void thread_body();
  static void loop_body();

  void enter_block(std::uint64_t block);
  void run_block();
  void resume(Thread& thread, void (*body)());
  bool release_lanes(std::span<Thread> warp);
  void release_group(std::span<Thread> warp, unsigned lanes);
  bool release_barrier();
  [[noreturn]] void report_deadlock();
  [[noreturn]] void report(KernletIndex thread, const std::string& what) const;

  const KernletEntry* entry_ = nullptr;
  const KernletLaunch* launch_ = nullptr;
  KernletIndex block_{};
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;

  Context scheduler_;
  std::vector<Thread> threads_;
  Thread* current_ = nullptr;
  std::string failure_;
  std::exception_ptr thrown_;
  BlockObserver* observer_ = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Fiber*> idle_;
};

}  // namespace kernlet::detail
