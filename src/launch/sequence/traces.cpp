#include "launch/sequence/traces.h"

#include <algorithm>

#include "kernlet/base/error.h"

namespace kernlet::detail {

Traces::Traces(std::size_t limit) : limit_(limit) {
  if (limit == 0) throw ArgumentValueError("A sequence's max_graphs must be at least 1.");
}

std::shared_ptr<Trace> Traces::bring_forward(const std::string& key) {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->trace;
}

void Traces::take_finished(std::list<Entry>& done) {
  while (!retired_.empty() && retired_.front().trace.use_count() == 1 &&
         retired_.front().trace->is_idle()) {
    std::list<Entry>& to = retired_.front().trace->is_in_other_graph() ? lent_ : done;
    to.splice(to.end(), retired_, retired_.begin());
  }
}

std::shared_ptr<Trace> Traces::find(const std::string& key) {
  std::list<Entry> done;
  const std::scoped_lock lock(mutex_);
  take_finished(done);
  return bring_forward(key);
}

std::vector<std::shared_ptr<Trace>> Traces::candidates(const std::string& prefix) {
  std::list<Entry> done;
  std::vector<std::shared_ptr<Trace>> found;
  const std::scoped_lock lock(mutex_);
  take_finished(done);
  for (const Entry& entry : entries_) {
    if (entry.key.starts_with(prefix)) found.push_back(entry.trace);
  }
  return found;
}

void Traces::mark_used(const Trace& trace) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find(entries_, &trace, [](const Entry& entry) { return entry.trace.get(); });
  if (found != entries_.end()) entries_.splice(entries_.begin(), entries_, found);
}

void Traces::retire(const std::function<bool(const std::string& key, const Trace&)>& which) {
  std::list<Entry> done;
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (which(entry->key, *entry->trace)) retired_.splice(retired_.end(), entries_, entry);
  }
  take_finished(done);
}

std::shared_ptr<Trace> Traces::add(std::string key, std::shared_ptr<Trace> trace) {
  const std::scoped_lock lock(mutex_);
  ++added_;
  if (std::shared_ptr<Trace> first = bring_forward(key)) return first;
  entries_.push_front({std::move(key), std::move(trace)});
  if (entries_.size() > limit_)
    retired_.splice(retired_.end(), entries_, std::prev(entries_.end()));
  return entries_.front().trace;
}

SequenceStats Traces::stats() {
  const std::scoped_lock lock(mutex_);
  return {added_, entries_.size()};
}

std::vector<std::shared_ptr<Trace>> Traces::clear() {
  std::vector<std::shared_ptr<Trace>> all;
  const std::scoped_lock lock(mutex_);
  for (std::list<Entry>* list : {&entries_, &retired_, &lent_}) {
    for (Entry& entry : *list) all.push_back(std::move(entry.trace));
    list->clear();
  }
  return all;
}

}  // namespace kernlet::detail
