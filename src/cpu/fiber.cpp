#include "cpu/fiber.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#ifdef KERNLET_OWN_SWITCH
// Saves the registers that a call must keep, and swaps stacks.
extern "C" void kernlet_switch(void** save, void* next);
asm(R"(
  .pushsection .text
  .globl kernlet_switch
  .hidden kernlet_switch
  .type kernlet_switch, @function
kernlet_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .size kernlet_switch, . - kernlet_switch
  .popsection
)");
#endif

namespace kernlet::detail {
namespace {

constexpr std::size_t kGuard = 64 << 10;
constexpr std::size_t kSize = kGuard + Fiber::kStackBytes;

}  // namespace

Fiber::Fiber() {
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_ = static_cast<std::byte*>(memory);
  mprotect(memory_, kGuard, PROT_NONE);
}

Fiber::~Fiber() { munmap(memory_, kSize); }

#ifdef KERNLET_OWN_SWITCH

void Context::switch_to(Context& next) { kernlet_switch(&stack_pointer_, next.stack_pointer_); }

void Fiber::start(void (*body)()) {
  // Stacks whose tops were alike in their low bits would compete for the same cache lines.
  const std::size_t stagger = reinterpret_cast<std::uintptr_t>(memory_) / 4096 % 61 * 64;
  auto** top = reinterpret_cast<void**>(memory_ + kSize - stagger);
  top[-1] = nullptr;  // Where a return address would be.
  top[-2] = reinterpret_cast<void*>(body);
  stack_pointer_ = static_cast<void*>(top - 8);
}

#else

void Context::switch_to(Context& next) { swapcontext(&state_, &next.state_); }

void Fiber::start(void (*body)()) {
  getcontext(&state_);
  state_.uc_stack = {.ss_sp = memory_ + kGuard, .ss_flags = 0, .ss_size = kSize - kGuard};
  makecontext(&state_, body, 0);
}

#endif

}  // namespace kernlet::detail
