#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/arguments/array_groups.h"
#include "launch/call_tracer.h"
#include "tune/timer.h"

namespace kernlet::detail {

/// Sets of copies of a call's arrays, so that it can be run many times and leave them as they were.
class ArrayCopies {
 public:
  /// Throws ArgumentValueError if something that is written cannot be copied, or if the context's
  /// stream is capturing. The context and the arguments must outlive it. `name` is for errors.
  ArrayCopies(std::string_view name, const LaunchContext& context, Arguments arguments,
              WrittenArguments written);

  /// The first set, with the arrays' own values again.
  Arguments fresh();
  /// The bytes of that set, for each group that is written; and empty for the others.
  std::vector<std::string> read_written() const;
  const std::vector<ArrayGroup>& groups() const { return groups_; }

  /// The microseconds of one call, on fresh copies that are in no cache.
  double time(const TracedCall& call, LaunchConfig config);

 private:
  void copy(std::uintptr_t to, std::uintptr_t from, std::size_t size) const;
  void reset(std::size_t set);

  const LaunchContext& context_;
  Timer timer_;
  std::vector<ArrayGroup> groups_;
  std::vector<std::shared_ptr<void>> memory_;
  /// For each set, where each group starts.
  std::vector<std::vector<std::uintptr_t>> starts_;
  std::vector<std::unique_ptr<MovedArguments>> sets_;
};

/// Gives a kernel's __device__ and __constant__ variables back the values that they had.
class SavedVariables {
 public:
  SavedVariables(const Launcher& launcher, Arguments arguments, Device device);
  /// It restores them.
  ~SavedVariables();
  SavedVariables(const SavedVariables&) = delete;
  SavedVariables& operator=(const SavedVariables&) = delete;

  void restore() const;

 private:
  std::shared_ptr<const CompiledKernel> kernel_;
  Device device_;
  std::vector<std::pair<void*, std::string>> values_;
};

/// A launcher as a call that is never checked or traced.
TracedCall plain_call(const Launcher& launcher);

}  // namespace kernlet::detail
