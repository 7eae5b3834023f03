#include "tune/array_copies.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "cuda/stream.h"
#include "jit/arguments/mismatch.h"
#include "jit/images/image.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/dispatcher.h"
#include "os/memory.h"

namespace kernlet::detail {
namespace {

// Several short launches are timed together, so that the timer's own cost is a small part.
constexpr std::size_t kMostSets = 16;
constexpr std::size_t kMostCopiedBytes = 64 << 20;
/// A copy keeps its array's alignment up to this.
constexpr std::uintptr_t kKeptAlignment = 256;

bool is_copyable(const Argument& argument) {
  if (argument.kind() == Argument::Kind::Tuple)
    return std::ranges::all_of(argument.items(), is_copyable);
  if (argument.kind() == Argument::Kind::Bytes) return argument.array() == nullptr;
  return argument.kind() != Argument::Kind::Unchecked || argument.array() != nullptr;
}

/// A signature does not say what a struct holds, so each of its words is tried as an address.
bool holds_address(const Argument& argument, Device device) {
  if (argument.kind() != Argument::Kind::Bytes || argument.array()) return false;
  for (std::size_t at = 0; at + sizeof(void*) <= argument.bytes().size(); at += sizeof(void*)) {
    char* word = nullptr;
    std::memcpy(static_cast<void*>(&word), argument.bytes().data() + at, sizeof word);
    if (device.is_host() ? is_mapped(word) : !device_of(word).is_host()) return true;
  }
  return false;
}

const LaunchContext* uncaptured(std::string_view name, const LaunchContext& context) {
  if (context.device().is_host() || !is_capturing(context.stream())) return &context;
  throw ArgumentValueError(cat(name, ": timing waits for the GPU, which a graph's capture cannot. ",
                               "Call it once before the capture."));
}

}  // namespace

ArrayCopies::ArrayCopies(std::string_view name, const LaunchContext& context, Arguments arguments,
                         WrittenArguments written)
    : context_(*uncaptured(name, context)),
      timer_(context),
      groups_(group_arrays(arguments, written, true)) {
  for (const std::uint32_t i : written) {
    if (is_copyable(arguments[i])) continue;
    throw ArgumentValueError(cat(position(name, i, arguments.size()), ": got ",
                                 arguments[i].describe(),
                                 " that the kernel may write through. Timing runs on copies, and "
                                 "cannot copy that. Pass an array, or make the parameter const."));
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!holds_address(arguments[i], context.device())) continue;
    throw ArgumentValueError(
        cat(position(name, i, arguments.size()),
            ": the struct holds an address. Timing runs on copies, and cannot copy what "
            "that points to. Pass the array as an argument of its own."));
  }
  std::size_t bytes = 1;
  for (const ArrayGroup& group : groups_) bytes += group.range.size();
  starts_.resize(context.device().is_host()
                     ? 1
                     : std::clamp<std::size_t>(kMostCopiedBytes / bytes, 1, kMostSets));
  for (std::vector<std::uintptr_t>& starts : starts_) {
    for (const ArrayGroup& group : groups_) {
      std::uintptr_t& start = starts.emplace_back(group.range.begin);
      if (group.range.empty() || (!group.is_written && &starts == starts_.data())) continue;
      const auto memory = reinterpret_cast<std::uintptr_t>(
          memory_.emplace_back(context.workspace(group.range.size() + kKeptAlignment)).get());
      start = memory + (group.range.begin - memory) % kKeptAlignment;
      if (!group.is_written) copy(start, group.range.begin, group.range.size());
    }
    sets_.push_back(std::make_unique<MovedArguments>(arguments, groups_, starts));
  }
}

void ArrayCopies::copy(std::uintptr_t to, std::uintptr_t from, std::size_t size) const {
  auto* target = reinterpret_cast<void*>(to);
  const auto* source = reinterpret_cast<const void*>(from);
  if (size == 0) return;
  if (context_.device().is_host()) {
    std::memcpy(target, source, size);
  } else {
    Gpu::get(context_.device()).copy_in_order(target, source, size);
  }
}

void ArrayCopies::reset(std::size_t set) {
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (groups_[i].is_written)
      copy(starts_[set][i], groups_[i].range.begin, groups_[i].range.size());
  }
}

Arguments ArrayCopies::fresh() {
  reset(0);
  return sets_.front()->get();
}

std::vector<std::string> ArrayCopies::read_written() const {
  std::vector<std::string> all(groups_.size());
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (!groups_[i].is_written) continue;
    all[i].resize(groups_[i].range.size());
    copy(reinterpret_cast<std::uintptr_t>(all[i].data()), starts_[0][i], all[i].size());
  }
  return all;
}

double ArrayCopies::time(const TracedCall& call, LaunchConfig config) {
  config.device = context_.device();
  config.stream = context_.stream();
  for (std::size_t set = 0; set < sets_.size(); ++set) reset(set);
  timer_.evict_cache();
  return timer_.microseconds(std::ssize(sets_),
                             [&](std::int64_t set) { call(config, sets_[set]->get(), nullptr); });
}

SavedVariables::SavedVariables(const Launcher& launcher, Arguments arguments, Device device)
    : kernel_(launcher.kernel().compile(arguments, arch_of(device))), device_(device) {
  for (const std::string& symbol : state_variables(kernel_->binary())) {
    const std::optional<Image::Storage> storage = kernel_->image().variable(symbol, device);
    if (!storage) continue;
    std::string& value =
        values_.emplace_back(storage->address, std::string(storage->size, '\0')).second;
    kernel_->image().copy(value.data(), storage->address, value.size(), device);
  }
}

SavedVariables::~SavedVariables() {
  try {
    restore();
  } catch (const std::exception&) {
    return;  // The GPU has failed, which the call that found that reports.
  }
}

void SavedVariables::restore() const {
  for (const auto& [address, value] : values_)
    kernel_->image().copy(address, value.data(), value.size(), device_);
}

TracedCall plain_call(const Launcher& launcher) {
  return [kernel = launcher.kernel()](const LaunchConfig& config, Arguments arguments,
                                      LaunchRecorder* recorder) {
    WrittenArguments written;
    kernel.dispatcher().launch(config, arguments, written, recorder);
    return written;
  };
}

}  // namespace kernlet::detail
