#pragma once

#include <atomic>
#include <string_view>

// Whether this thread is inside a sequence's function. It is here so that every layer can ask.
namespace kernlet::detail {

class CallTracer;

/// Makes a tracer, or none, the thread's own while it lives.
class TracingScope {
 public:
  explicit TracingScope(CallTracer* tracer);
  ~TracingScope();
  TracingScope(const TracingScope&) = delete;
  TracingScope& operator=(const TracingScope&) = delete;

  /// Every launch asks, and a shared library's thread-local variable costs a call.
  static CallTracer* current() {
    return scopes_.load(std::memory_order_relaxed) == 0 ? nullptr : of_thread();
  }

 private:
  static CallTracer* of_thread();

  static inline std::atomic<int> scopes_ = 0;
  CallTracer* outer_;
};

/// For what a replay would not repeat.
void refuse_while_tracing(std::string_view what,
                          std::string_view remedy = "Do it before or after the call.");

}  // namespace kernlet::detail
