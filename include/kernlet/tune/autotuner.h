#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernlet/launch/kernel.h"

namespace kernlet {

namespace detail {
class ChoiceCache;
}

struct AutotuneTrial {
  /// Its index among the choices.
  std::size_t choice;
  /// Unless it was dropped.
  double microseconds = 0;
  /// Why it was, if it was.
  std::string dropped{};
};

/// Launches the fastest of several ways to launch a kernel. It times them at the first call for
/// each kind of device, dtypes and range of sizes, and keeps the order in the cache. Copies share
/// what has been tuned. Any thread may use it.
class Autotuner {
 public:
  /// Gives the launcher of one choice, or nothing to skip it. Its answer is remembered, so it must
  /// depend only on the choice and on the arguments' layouts, alignments and numbers.
  using Function = std::function<std::optional<Launcher>(Arguments, std::size_t choice)>;

  /// Each choice has a label of its own, such as "block=256". Stored trials are found by `name`, so
  /// change it when the function comes to give other grids.
  Autotuner(const std::string& name, std::vector<std::string> choices, Function function);

  /// Takes what a Launcher takes.
  template <class... Args>
  void operator()(const Args&... args) const {
    const std::array<Argument, sizeof...(Args)> arguments = {Argument(args)...};
    launch(arguments);
  }
  void launch(Arguments arguments) const;

  /// Of the latest tuning: the fastest first, and then those that were dropped.
  std::vector<AutotuneTrial> trials() const;

 private:
  std::shared_ptr<detail::ChoiceCache> cache_;
  Function function_;
};

}  // namespace kernlet
