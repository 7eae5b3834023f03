#include "base/tracing.h"

#include <utility>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {
thread_local CallTracer* innermost = nullptr;
}

TracingScope::TracingScope(CallTracer* tracer) : outer_(std::exchange(innermost, tracer)) {
  ++scopes_;
}

TracingScope::~TracingScope() {
  innermost = outer_;
  --scopes_;
}

CallTracer* TracingScope::of_thread() { return innermost; }

void refuse_while_tracing(std::string_view what, std::string_view remedy) {
  if (!TracingScope::current()) return;
  throw ArgumentValueError(cat(
      what,
      " cannot be part of a sequence: its function runs once, and only its launches are replayed. ",
      remedy));
}

}  // namespace kernlet::detail
