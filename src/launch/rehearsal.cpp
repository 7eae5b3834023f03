#include "launch/rehearsal.h"

#include <utility>

namespace kernlet::detail {
namespace {
thread_local Rehearsal* innermost = nullptr;
}

Rehearsal::Rehearsal() : outer_(std::exchange(innermost, this)) {}

Rehearsal::~Rehearsal() { innermost = outer_; }

Rehearsal* Rehearsal::current() { return innermost; }

std::shared_ptr<void> Rehearsal::scratch(std::size_t) {
  alignas(256) static std::byte nowhere;
  return {&nowhere, [](void*) {}};
}

}  // namespace kernlet::detail
