#include "tune/choice_cache.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"
#include "launch/argument_keys.h"
#include "launch/dispatcher.h"
#include "tune/stored_trials.h"

namespace kernlet::detail {
namespace {

/// Past this many different calls, all their launchers are forgotten.
constexpr std::size_t kMostCalls = 1024;

/// All that the user's function may depend on.
struct CallKey {
  /// A run of arrays is appended at once, since an append costs more than an array's words do.
  void append(Arguments arguments) {
    std::int64_t words[256];
    std::int64_t* end = words;
    const auto flush = [&] {
      layouts.append(reinterpret_cast<const char*>(words), (end - words) * sizeof *words);
      end = words;
    };
    for (const Argument& argument : arguments) {
      if (std::end(words) - end <= kMostLayoutWords) flush();
      if (const ArrayView* array = argument.array()) {
        const auto misalignment = reinterpret_cast<std::intptr_t>(array->data()) & 31;
        *end++ = misalignment << 8 | static_cast<std::uint8_t>(argument.type_code());
        end = write_layout(end, *array);
      } else if (argument.kind() == Argument::Kind::Tuple) {
        *end++ = -2 - std::ssize(argument.items());
        flush();
        append(argument.items());
      } else {
        *end++ = -1;
        append_value(values, argument);
      }
    }
    flush();
  }

  /// Of the arrays, with a negative word in the place of each other argument.
  std::string layouts;
  std::string values;
};

/// The first of the order that takes this call. Within a range of sizes, some may not.
std::optional<Launcher> first_to_fit(const std::vector<AutotuneTrial>& trials,
                                     const ChoiceCache::MakeLauncher& make) {
  for (const AutotuneTrial& trial : trials) {
    if (!trial.dropped.empty()) break;
    if (std::optional<Launcher> launcher = make(trial.choice)) return launcher;
  }
  return std::nullopt;
}

ChoiceCache::MakeLauncher from_choices(const std::vector<Choice>& choices) {
  return [&](std::size_t i) {
    if (choices[i].error) std::rethrow_exception(choices[i].error);
    return choices[i].launcher;
  };
}

}  // namespace

ChoiceCache::ChoiceCache(std::string name, std::string definition, std::vector<std::string> labels)
    : name_(std::move(name)), definition_(std::move(definition)), labels_(std::move(labels)) {
  if (labels_.empty() || labels_.size() > kMostChoices) {
    throw ArgumentValueError(cat(name_, ": an autotuner takes 1 to ", kMostChoices,
                                 " choices, and got ", labels_.size(), ". List other values."));
  }
  std::set<std::string> seen;
  for (const std::string& label : labels_) {
    if (!seen.insert(label).second)
      throw ArgumentValueError(cat(name_, ": the choice ", label, " comes twice. List it once."));
  }
}

std::shared_ptr<const Launcher> ChoiceCache::launcher_for(Arguments arguments,
                                                          const MakeLauncher& make) {
  thread_local CallKey of_thread;
  CallKey& key = of_thread;
  key.layouts.clear();
  key.values.clear();
  key.append(arguments);
  {
    const std::scoped_lock lock(mutex_);
    if (last_ == by_layouts_.end() || last_->first != key.layouts)
      last_ = by_layouts_.find(key.layouts);
    if (last_ != by_layouts_.end()) {
      const auto found = last_->second.find(key.values);
      if (found != last_->second.end()) return found->second;
    }
  }
  const CallKey own_key = key;  // The user's function may call another autotuner.
  auto launcher = std::make_shared<const Launcher>(choose(arguments, make, false));
  // Its function may have asked a library for the current stream, which the key does not show.
  if (launcher->config().stream) return launcher;
  decltype(by_layouts_) forgotten;  // Dropped after the lock, since unloading a kernel may wait.
  const std::scoped_lock lock(mutex_);
  if (++calls_ > kMostCalls) {
    forgotten.swap(by_layouts_);
    calls_ = 1;
  }
  last_ = by_layouts_.try_emplace(own_key.layouts).first;
  return last_->second.emplace(own_key.values, std::move(launcher)).first->second;
}

void ChoiceCache::trace(CallTracer& tracer, Arguments arguments, const MakeLauncher& make) {
  const std::vector<Choice> choices = all_choices(make);
  const auto first =
      std::ranges::find_if(choices, [](const Choice& c) { return c.launcher.has_value(); });
  const std::optional<Launcher> any = first == choices.end() ? std::nullopt : first->launcher;
  if (!any) refuse_choices(name_, choices);
  tracer.trace(
      name_, any->config(), arguments,
      [self = shared_from_this(), choices, chosen = std::optional<Launcher>()](
          const LaunchConfig& where, Arguments resolved, LaunchRecorder* recorder) mutable {
        if (!chosen) chosen = self->choose(resolved, from_choices(choices), true);
        LaunchConfig config = chosen->config();
        config.device = where.device;
        config.stream = where.stream;
        WrittenArguments written;
        chosen->kernel().dispatcher().launch_for_user(config, resolved, written, recorder);
        return written;
      });
}

std::vector<AutotuneTrial> ChoiceCache::latest_trials() {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

std::vector<Choice> ChoiceCache::all_choices(const MakeLauncher& make) const {
  std::vector<Choice> choices;
  for (const std::string& label : labels_) {
    Choice& choice = choices.emplace_back(Choice{label});
    try {
      choice.launcher = make(choices.size() - 1);
      if (!choice.launcher) choice.dropped = "The function skipped it.";
    } catch (const Error& error) {
      choice.drop(error);
    }
  }
  return choices;
}

Launcher ChoiceCache::choose(Arguments arguments, const MakeLauncher& make, bool may_be_stale) {
  const std::string size_range = size_range_of(name_, arguments);
  std::unique_lock lock(mutex_);
  const std::vector<AutotuneTrial> known = by_size_range_[size_range];
  lock.unlock();
  if (std::optional<Launcher> launcher = first_to_fit(known, make)) return *launcher;
  return tune(size_range, arguments, make, may_be_stale);
}

Launcher ChoiceCache::tune(const std::string& size_range, Arguments arguments,
                           const MakeLauncher& make, bool may_be_stale) {
  std::vector<Choice> choices = all_choices(make);
  const StoredTrials stored(definition_, size_range, choices);
  const std::scoped_lock tuning(tuning_mutex_);
  std::vector<AutotuneTrial> trials = stored.load();
  if (trials.empty()) {
    Trials made = run_trials(name_, choices, arguments);
    trials = std::move(made.ranked);
    if (may_be_stale && !made.were_compared) {
      const std::string message =
          cat(name_,
              ": no step of the sequence has run yet, and no choice changed an array, so their "
              "results could not be compared. The winner is not stored. Call it once with real "
              "data before the sequence.");
      warn_once(message, message);
    } else if (trials.front().dropped.empty()) {
      stored.store(name_, trials);
    }
  }
  std::optional<Launcher> launcher = first_to_fit(trials, from_choices(choices));
  const std::scoped_lock lock(mutex_);
  latest_ = trials;
  if (!launcher) refuse_choices(name_, choices);
  by_size_range_[size_range] = std::move(trials);
  return *launcher;
}

}  // namespace kernlet::detail
