#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernlet/launch/sequence.h"
#include "sequence/trace.h"

namespace kernlet::detail {

/// A sequence's traces, by their keys. No trace is destroyed under the lock.
class TraceCache {
 public:
  enum class Outcome : std::uint8_t {
    Replayed,
    /// The function's objects are in another state, to which they may return.
    OtherState,
    /// The trace will never fit again.
    Outdated,
  };

  /// `name` is for errors. Throws ArgumentValueError for a `limit` below 1.
  TraceCache(std::string name, std::int64_t limit);

  /// A sequence's call. It offers `replay` the traces under `key`, the latest first. If none fits,
  /// `record` makes one. It gives the trace that was replayed.
  std::shared_ptr<Trace> run(std::string key, const std::function<Outcome(Trace&)>& replay,
                             const std::function<std::shared_ptr<Trace>()>& record);

  /// Pushes out the traces that `which` picks. It does not wait.
  void retire(const std::function<bool(const std::string& key, const Trace&)>& which);

  SequenceStats stats();
  /// Gives what was kept, so that the caller can choose how to wait for it.
  std::vector<std::shared_ptr<Trace>> clear();

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Trace> trace;
  };

  std::vector<std::shared_ptr<Trace>> candidates(const std::string& key);
  void mark_used(const Trace& trace);
  /// Gives the trace that is kept, which is another thread's if that came first.
  std::shared_ptr<Trace> add(std::string key, std::shared_ptr<Trace> trace);
  void take_finished(std::list<Entry>& done);

  std::string name_;
  std::int64_t limit_;
  std::mutex mutex_;  // Guards the following.
  /// The last one used comes first.
  std::list<Entry> entries_;
  /// Pushed out, and kept until the GPU is done with them.
  std::list<Entry> retired_;
  /// Pushed out, and kept for a graph of the caller's.
  std::list<Entry> lent_;
  std::size_t added_ = 0;
};

}  // namespace kernlet::detail
