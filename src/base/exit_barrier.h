#pragma once

namespace kernlet::detail {

/// While one lives, prepare_for_exit() waits. A compile holds one, because exit() would destroy
/// NVRTC's statics under it, or leave a compiler and its folder behind.
class ExitBarrier {
 public:
  /// Throws Error once the process is exiting.
  ExitBarrier();
  ~ExitBarrier();
  ExitBarrier(const ExitBarrier&) = delete;
  ExitBarrier& operator=(const ExitBarrier&) = delete;
};

/// For a program that exits without joining its threads. It interrupts what can be interrupted, and
/// waits until no thread holds a barrier.
void prepare_for_exit();

/// Throws Error after prepare_for_exit().
void require_not_exiting();

}  // namespace kernlet::detail
