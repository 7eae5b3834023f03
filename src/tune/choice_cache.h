#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "launch/call_tracer.h"
#include "tune/trials.h"

namespace kernlet::detail {

/// An autotuner's state: the trials for each range of sizes, and the launchers of recent calls.
class ChoiceCache : public std::enable_shared_from_this<ChoiceCache> {
 public:
  static constexpr std::size_t kMostChoices = 1024;

  /// The launcher of a choice, for the call at hand. No lock is held while it runs.
  using MakeLauncher = std::function<std::optional<Launcher>(std::size_t choice)>;

  /// `definition` tells its function from others in the disk cache.
  ChoiceCache(std::string name, std::string definition, std::vector<std::string> labels);

  /// The fastest for the call. It tunes first, if it must.
  std::shared_ptr<const Launcher> launcher_for(Arguments arguments, const MakeLauncher& make);
  /// Makes the call a step of a sequence, which tunes when it is first checked.
  void trace(CallTracer& tracer, Arguments arguments, const MakeLauncher& make);

  std::vector<AutotuneTrial> latest_trials();

 private:
  std::vector<Choice> all_choices(const MakeLauncher& make) const;
  /// In a sequence the arrays `may_be_stale`, since no step has run yet.
  Launcher choose(Arguments arguments, const MakeLauncher& make, bool may_be_stale);
  Launcher tune(const std::string& size_range, Arguments arguments, const MakeLauncher& make,
                bool may_be_stale);

  std::string name_;
  std::string definition_;
  std::vector<std::string> labels_;
  std::mutex tuning_mutex_;  // Held while tuning, since two at once would spoil each other's times.

  std::mutex mutex_;  // Guards the rest, and is never held for long.
  std::map<std::string, std::vector<AutotuneTrial>> by_size_range_;
  /// The launchers of recent calls, by their arrays' layouts and then by their other values. Most
  /// calls have the layouts of the last, which need no hash then.
  std::unordered_map<std::string, std::unordered_map<std::string, std::shared_ptr<const Launcher>>>
      by_layouts_;
  decltype(by_layouts_)::iterator last_ = by_layouts_.end();
  std::size_t calls_ = 0;
  std::vector<AutotuneTrial> latest_;
};

}  // namespace kernlet::detail
