#pragma once

#include <atomic>
#include <string_view>

// Whether this thread is inside a sequence's function. It is here so that every layer can ask.
namespace kernlet::detail {

class Tracer;

/// Makes a tracer, or none, the thread's own while it lives.
class TracingScope {
 public:
  explicit TracingScope(Tracer* tracer);
  ~TracingScope();
  TracingScope(const TracingScope&) = delete;
  TracingScope& operator=(const TracingScope&) = delete;

  /// Every launch asks, and a shared library's thread-local variable costs a call.
  static Tracer* current() {
    return scopes_.load(std::memory_order_relaxed) == 0 ? nullptr : of_thread();
  }

 private:
  static Tracer* of_thread();

  static inline std::atomic<int> scopes_ = 0;
  Tracer* outer_;
};

/// For what a replay would not repeat.
void refuse_while_tracing(std::string_view what,
                          std::string_view remedy = "Do it before or after the call.");

}  // namespace kernlet::detail
