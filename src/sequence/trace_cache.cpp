#include "sequence/trace_cache.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

TraceCache::TraceCache(std::string name, std::int64_t limit)
    : name_(std::move(name)), limit_(limit) {
  if (limit < 1)
    throw ArgumentValueError(cat(name_, ": max_graphs is 1 or more, got ", limit, '.'));
}

std::shared_ptr<Trace> TraceCache::run(std::string key,
                                       const std::function<Outcome(Trace&)>& replay,
                                       const std::function<std::shared_ptr<Trace>()>& record) {
  const auto replays = [&](Trace& trace) {
    const Outcome outcome = replay(trace);
    if (outcome == Outcome::Outdated)
      retire([&](const std::string&, const Trace& other) { return &other == &trace; });
    return outcome == Outcome::Replayed;
  };
  for (const std::shared_ptr<Trace>& candidate : candidates(key)) {
    if (!replays(*candidate)) continue;
    mark_used(*candidate);
    return candidate;
  }
  std::shared_ptr<Trace> recorded = add(std::move(key), record());
  if (replays(*recorded)) return recorded;
  throw ArgumentValueError(
      cat(name_, ": an array or attribute that the function uses changed while it was traced, or ",
          "is a new object each time it is read. Change it before the call, or pass it in."));
}

void TraceCache::take_finished(std::list<Entry>& done) {
  while (!retired_.empty() && retired_.front().trace.use_count() == 1 &&
         retired_.front().trace->is_idle()) {
    std::list<Entry>& to = retired_.front().trace->is_in_other_graph() ? lent_ : done;
    to.splice(to.end(), retired_, retired_.begin());
  }
}

std::vector<std::shared_ptr<Trace>> TraceCache::candidates(const std::string& key) {
  std::list<Entry> done;
  std::vector<std::shared_ptr<Trace>> found;
  const std::scoped_lock lock(mutex_);
  take_finished(done);
  for (const Entry& entry : entries_) {
    if (entry.key == key) found.push_back(entry.trace);
  }
  return found;
}

void TraceCache::mark_used(const Trace& trace) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find(entries_, &trace, [](const Entry& entry) { return entry.trace.get(); });
  if (found != entries_.end()) entries_.splice(entries_.begin(), entries_, found);
}

void TraceCache::retire(const std::function<bool(const std::string& key, const Trace&)>& which) {
  std::list<Entry> done;
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (which(entry->key, *entry->trace)) retired_.splice(retired_.end(), entries_, entry);
  }
  take_finished(done);
}

std::shared_ptr<Trace> TraceCache::add(std::string key, std::shared_ptr<Trace> trace) {
  const std::scoped_lock lock(mutex_);
  ++added_;
  const auto first = std::ranges::find(entries_, key, &Entry::key);
  if (first != entries_.end() && !trace->follows_objects() && !first->trace->follows_objects())
    return first->trace;
  entries_.push_front({std::move(key), std::move(trace)});
  if (std::ssize(entries_) > limit_)
    retired_.splice(retired_.end(), entries_, std::prev(entries_.end()));
  return entries_.front().trace;
}

SequenceStats TraceCache::stats() {
  const std::scoped_lock lock(mutex_);
  return {added_, entries_.size()};
}

std::vector<std::shared_ptr<Trace>> TraceCache::clear() {
  std::vector<std::shared_ptr<Trace>> all;
  const std::scoped_lock lock(mutex_);
  for (std::list<Entry>* list : {&entries_, &retired_, &lent_}) {
    for (Entry& entry : *list) all.push_back(std::move(entry.trace));
    list->clear();
  }
  return all;
}

}  // namespace kernlet::detail
