#include "base/exit_barrier.h"

#include <pthread.h>

#include <atomic>

#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::atomic<bool> exiting = false;
std::atomic<int> barriers = 0;
thread_local int own_barriers = 0;

void leave_barrier() {
  --own_barriers;
  --barriers;
  barriers.notify_all();
}

}  // namespace

ExitBarrier::ExitBarrier() {
  // A child has none of the other threads.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { barriers = own_barriers; });
  ++own_barriers;
  ++barriers;
  if (!exiting) return;
  leave_barrier();
  require_not_exiting();
}

ExitBarrier::~ExitBarrier() { leave_barrier(); }

void prepare_for_exit() {
  exiting = true;
  for (int count = barriers; count > own_barriers; count = barriers) barriers.wait(count);
}

void require_not_exiting() {
  if (exiting) throw Error("The process is exiting, so nothing more is compiled.");
}

}  // namespace kernlet::detail
