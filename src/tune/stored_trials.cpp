#include "tune/stored_trials.h"

#include <bit>
#include <cmath>

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "cuda/gpu_info.h"
#include "kernlet/base/error.h"
#include "launch/placement.h"
#include "os/parallel.h"
#include "tune/winners.h"

namespace kernlet::detail {
namespace {

/// Of the key and the payload. Stored entries depend on both staying as they are.
constexpr int kTrialsVersion = 1;

std::uint64_t rounded_up(std::uint64_t size) {
  return size == 0 ? 0 : 1 + std::bit_width(size - 1);
}

void add_size_range(RecordWriter& range, const Argument& argument) {
  if (const ArrayView* array = argument.array()) {
    range.text(name_of(array->dtype())).number(array->item_size()).number(array->contiguous());
    range.number(array->rank());
    for (const std::int64_t size : array->shape()) range.number(rounded_up(size));
  } else if (argument.kind() == Argument::Kind::Tuple) {
    range.text("list").number(rounded_up(argument.items().size()));
    if (!argument.items().empty()) add_size_range(range, argument.items().front());
  } else if (argument.kind() == Argument::Kind::Number && is_integral(argument.number().dtype())) {
    const double size = std::min(std::abs(argument.number().to_double()), 0x1p62);
    range.text("integer").number(rounded_up(static_cast<std::uint64_t>(size)));
  } else {
    range.text(argument.kind() == Argument::Kind::Null ? "null" : "value");
  }
}

}  // namespace

std::string size_range_of(const std::string& name, Arguments arguments) {
  const Device device = launch_device(name, {}, arguments);
  const GpuInfo& gpu = GpuInfo::of(device);
  RecordWriter range;
  range.text(gpu.arch).text(gpu.name).number(device.is_host() ? core_count() : gpu.multiprocessors);
  for (const Argument& argument : arguments) add_size_range(range, argument);
  return range.bytes();
}

StoredTrials::StoredTrials(const std::string& definition, const std::string& size_range,
                           const std::vector<Choice>& choices)
    : count_(choices.size()) {
  RecordWriter key;
  key.text("autotune").number(kTrialsVersion).text(definition).text(size_range);
  try {
    for (const Choice& choice : choices) {
      key.text(choice.label).number(choice.launcher.has_value());
      if (choice.launcher)
        key.text(choice.launcher->kernel().serialize())
            .text(choice.launcher->config().block.to_string());
    }
  } catch (const ArgumentValueError&) {
    return;
  }
  key_ = digest(key.bytes());
}

std::vector<AutotuneTrial> StoredTrials::load() const {
  const std::string bytes = key_.empty() ? "" : find_winner(key_).value_or("");
  RecordReader payload(bytes);
  std::vector<AutotuneTrial> trials;
  for (std::size_t i = 0; i < count_; ++i) {
    trials.push_back({payload.number(), std::bit_cast<double>(payload.number()), payload.text()});
    if (trials.back().choice >= count_) return {};
  }
  return payload.complete() ? trials : std::vector<AutotuneTrial>{};
}

void StoredTrials::store(const std::string& name, const std::vector<AutotuneTrial>& trials) const {
  RecordWriter payload;
  for (const AutotuneTrial& trial : trials)
    payload.number(trial.choice)
        .number(std::bit_cast<std::uint64_t>(trial.microseconds))
        .text(trial.dropped);
  if (!key_.empty()) store_winner(key_, "the tuning of " + name, payload.bytes());
}

}  // namespace kernlet::detail
