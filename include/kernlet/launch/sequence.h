#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernlet/launch/placeholder.h"

namespace kernlet {

struct SequenceOptions {
  /// For messages.
  std::string name = "sequence";
  /// The positions of numbers that the function reads. Each new value is traced again.
  std::vector<std::size_t> static_arguments{};
  /// The graph that has gone longest unused makes way for one more than this.
  std::size_t max_graphs = 64;
};

struct SequenceStats {
  std::size_t traces;  ///< Times that the function has been recorded.
  std::size_t graphs;  ///< Traces that are kept now.
};

/// A function of launches and GEMMs, traced once for each layout of its arguments and replayed
/// as a CUDA graph on new ones. Copies share their graphs. Any thread may use it.
class Sequence {
 public:
  using Function = std::function<void(std::span<const Placeholder>)>;

  /// A DeviceArray that the function launches on is kept alive. Other arrays that are not among
  /// its arguments must outlive the sequence.
  explicit Sequence(Function function, SequenceOptions options = {});

  /// Takes what a Launcher takes. If any of the launches is refused, none is made.
  template <class... Args>
  void operator()(const Args&... args) const {
    const std::array<Argument, sizeof...(Args)> arguments = {Argument(args)...};
    launch(arguments);
  }

  /// Without a stream, the arrays decide.
  void launch(Arguments arguments, std::optional<Stream> stream = {}) const;

  SequenceStats stats() const;
  /// Drops every graph, and what it keeps alive.
  void clear() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace kernlet
