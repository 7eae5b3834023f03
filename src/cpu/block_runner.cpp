#include "cpu/block_runner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kWarp = 32;

thread_local BlockRunner* running = nullptr;

template <class Threads, class Test>
unsigned lanes_where(const Threads& warp, Test test) {
  unsigned lanes = 0;
  for (std::size_t lane = 0; lane < warp.size(); ++lane) lanes |= test(warp[lane]) ? 1U << lane : 0;
  return lanes;
}

std::string name_of_wait(KernletWait what, unsigned mask) {
  constexpr const char* kNames[] = {"__syncthreads", "__syncwarp", "a shuffle",
                                    "a vote",        "a match",    "__activemask"};
  return what == kKernletBarrier ? kNames[what] : cat(kNames[what], " with the mask ", hex(mask));
}

}  // namespace

void BlockRunner::connect(KernletLaunch& launch) {
  launch.wait = wait;
  launch.fail = fail;
}

// From here to enter_block(), these run on fibers.

unsigned long long BlockRunner::wait(KernletWait what, unsigned mask, unsigned long long value,
                                     unsigned source) {
  BlockRunner& self = *running;
  Thread& thread = *self.current_;
  thread.state = State::Waiting;
  thread.what = what;
  thread.mask = mask;
  thread.source = source;
  thread.value = value;
  thread.fiber->switch_to(self.scheduler_);
  return thread.result;
}

void BlockRunner::fail(const char* what, const char* file, unsigned line, KernletIndex thread) {
  running->current_->index = thread;
  running->failure_ = cat("the assertion '", what, "' failed at ", file, '(', line, ").");
  running->current_->fiber->switch_to(running->scheduler_);
}

void BlockRunner::keep_exception() { running->thrown_ = std::current_exception(); }

void BlockRunner::leave_kernel() { running->current_->fiber->switch_to(running->scheduler_); }

void BlockRunner::thread_body() {
  BlockRunner& self = *running;
  self.entry_->run_thread(self.current_->index);
  self.current_->state = State::Returned;
  self.current_->fiber->switch_to(self.scheduler_);
}

// Even plain loops run on a fiber, so that a failed assertion can leave them.
void BlockRunner::loop_body() {
  BlockRunner& self = *running;
  for (std::uint64_t block = self.first_; block < self.last_; ++block) {
    self.enter_block(block);
    self.entry_->run_block();
    if (!self.observer_) continue;
    from_kernel([&] {
      self.observer_->stop_thread();
      self.observer_->block_met();
    });
  }
  self.current_->state = State::Returned;
  self.current_->fiber->switch_to(self.scheduler_);
}

void BlockRunner::enter_block(std::uint64_t block) {
  block_ = nth(block, launch_->grid);
  if (observer_) observer_->begin_block(block);
  entry_->enter(launch_, block_);
}

void BlockRunner::run(const KernletEntry& entry, const KernletLaunch& launch, bool waits,
                      std::uint64_t first, std::uint64_t last, BlockObserver* observer) {
  running = this;
  observer_ = observer;
  entry_ = &entry;
  launch_ = &launch;
  first_ = first;
  last_ = last;
  failure_.clear();
  idle_.clear();
  for (const auto& fiber : fibers_) idle_.push_back(fiber.get());

  threads_.assign(waits ? launch.block.x * launch.block.y * launch.block.z : 1, {});
  if (!waits) {
    resume(threads_[0], loop_body);
    return;
  }
  for (unsigned rank = 0; Thread& thread : threads_) thread.index = nth(rank++, launch.block);
  for (std::uint64_t block = first; block < last; ++block) {
    enter_block(block);
    run_block();
  }
}

void BlockRunner::trim(std::size_t stacks) { fibers_.resize(std::min(fibers_.size(), stacks)); }

void BlockRunner::resume(Thread& thread, void (*body)()) {
  if (!thread.fiber) {
    if (idle_.empty()) idle_.push_back(fibers_.emplace_back(std::make_unique<Fiber>()).get());
    thread.fiber = idle_.back();
    idle_.pop_back();
    thread.fiber->start(body);
  }
  current_ = &thread;
  scheduler_.switch_to(*thread.fiber);
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  if (!failure_.empty()) report(thread.index, failure_);
  if (thread.state == State::Returned) idle_.push_back(std::exchange(thread.fiber, nullptr));
}

void BlockRunner::run_block() {
  for (Thread& thread : threads_) thread.state = State::Ready;
  do {
    for (std::size_t start = 0; start < threads_.size(); start += kWarp) {
      const std::span<Thread> warp(&threads_[start], std::min(kWarp, threads_.size() - start));
      do {
        for (Thread& thread : warp) {
          if (thread.state != State::Ready) continue;
          if (observer_) observer_->run_thread(&thread - threads_.data());
          resume(thread, thread_body);
          if (observer_) observer_->stop_thread();
        }
      } while (release_lanes(warp));
    }
    if (observer_) observer_->block_met();
  } while (release_barrier());
}

// No lane is ready. As on a GPU, lanes that have returned, or never existed, are not waited for.
bool BlockRunner::release_lanes(std::span<Thread> warp) {
  unsigned pending = lanes_where(
      warp, [](const Thread& t) { return t.state == State::Waiting && t.what != kKernletBarrier; });
  if (pending == 0) return false;
  const unsigned alive =
      lanes_where(warp, [](const Thread& t) { return t.state != State::Returned; });
  bool released = false;
  unsigned asking = 0;
  while (pending != 0) {
    const Thread& first = warp[std::countr_zero(pending)];
    const bool asks = first.what == kKernletActiveMask;
    const unsigned group =
        pending & lanes_where(warp, [&](const Thread& t) {
          return t.what == first.what && t.mask == first.mask && (!asks || t.value == first.value);
        });
    pending &= ~group;
    if (asks && (asking == 0 || first.value < warp[std::countr_zero(asking)].value)) asking = group;
    if (asks || (first.mask & alive & ~group) != 0 || (first.mask & group) == 0) continue;
    release_group(warp, group & first.mask);
    released = true;
  }
  // Last, and the earliest place first, so that lanes which can still reach __activemask do.
  if (!released && asking != 0) release_group(warp, asking);
  return released || asking != 0;
}

void BlockRunner::release_group(std::span<Thread> warp, unsigned lanes) {
  if (observer_) observer_->lanes_met((warp.data() - threads_.data()) / kWarp, lanes);
  const unsigned long long came = std::uint64_t{lanes} << 32;
  const unsigned voted = lanes & lanes_where(warp, [](const Thread& t) { return t.value != 0; });
  for (unsigned left = lanes; left != 0; left &= left - 1) {
    Thread& thread = warp[std::countr_zero(left)];
    thread.state = State::Ready;
    if (thread.what == kKernletShuffle) {
      thread.result = thread.source < kWarp && (lanes >> thread.source & 1) != 0
                          ? warp[thread.source].value
                          : 0;
    } else if (thread.what == kKernletMatch) {
      thread.result =
          came |
          (lanes & lanes_where(warp, [&](const Thread& t) { return t.value == thread.value; }));
    } else {
      thread.result = thread.what == kKernletActiveMask ? lanes : came | voted;
    }
  }
}

/// False once every thread has returned.
bool BlockRunner::release_barrier() {
  unsigned long long tally = 0;
  for (const Thread& thread : threads_) {
    if (thread.state == State::Returned) continue;
    if (thread.what != kKernletBarrier) report_deadlock();
    tally += (1ULL << 32) + thread.value;
  }
  for (Thread& thread : threads_) {
    if (thread.state == State::Returned) continue;
    thread.state = State::Ready;
    thread.result = tally;
  }
  return tally != 0;
}

void BlockRunner::report_deadlock() {
  const auto stuck = std::ranges::find_if(threads_, [](const Thread& t) {
    return t.state == State::Waiting && t.what != kKernletBarrier;
  });
  const auto rank = static_cast<std::size_t>(stuck - threads_.begin());
  std::string cause = "its own lane is not in the mask";
  for (std::size_t lane = 0, other = rank - rank % kWarp; lane < kWarp && other < threads_.size();
       ++lane, ++other) {
    const Thread& t = threads_[other];
    if ((stuck->mask >> lane & 1) == 0 || t.state != State::Waiting ||
        (t.what == stuck->what && t.mask == stuck->mask))
      continue;
    cause = cat("thread ", triple(t.index), " waits at ", name_of_wait(t.what, t.mask));
    break;
  }
  report(stuck->index, cat(name_of_wait(stuck->what, stuck->mask), " can never complete, since ",
                           cause, ". Every lane in the mask must make the same call."));
}

void BlockRunner::report(KernletIndex thread, const std::string& what) const {
  throw KernelError(cat("block ", triple(block_), ", thread ", triple(thread), ": ", what));
}

}  // namespace kernlet::detail
