#pragma once

#include <cstddef>

// The sanitizers follow only the C library's own switch, which costs a system call.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define KERNLET_OWN_SWITCH 1
#else
#include <ucontext.h>
#endif

namespace kernlet::detail {

/// A point at which execution stopped, and can go on.
class Context {
 public:
  /// Saves the caller here, and continues `next`.
  void switch_to(Context& next);

 protected:
#ifdef KERNLET_OWN_SWITCH
  void* stack_pointer_ = nullptr;
#else
  ucontext_t state_{};
#endif
};

/// A context with its own stack. Only the pages that it touches take memory.
class Fiber : public Context {
 public:
  /// A GPU thread may have 512 KiB of local memory, and printf needs some more.
  static constexpr std::size_t kStackBytes = 644 << 10;

  Fiber();
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// The next switch to it calls `body`, which must never return. What it was doing is dropped.
  void start(void (*body)());

 private:
  std::byte* memory_;
};

}  // namespace kernlet::detail
