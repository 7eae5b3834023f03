#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernlet/launch/sequence.h"
#include "launch/sequence/trace.h"

namespace kernlet::detail {

/// A sequence's traces, by their keys. No trace is destroyed under the lock.
class Traces {
 public:
  /// Throws ArgumentValueError for a `limit` of 0.
  explicit Traces(std::size_t limit);

  std::shared_ptr<Trace> find(const std::string& key);
  /// Those whose keys start with `prefix`, the last one used first.
  std::vector<std::shared_ptr<Trace>> candidates(const std::string& prefix);
  void mark_used(const Trace& trace);
  /// Gives the trace that is kept, which is another thread's if that came first.
  std::shared_ptr<Trace> add(std::string key, std::shared_ptr<Trace> trace);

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

  std::shared_ptr<Trace> bring_forward(const std::string& key);
  void take_finished(std::list<Entry>& done);

  std::size_t limit_;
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
