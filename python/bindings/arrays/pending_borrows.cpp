#include "bindings/arrays/pending_borrows.h"

#include <list>
#include <map>

#include "cuda/completion.h"

namespace kernlet::python {
namespace {

struct Waiting {
  detail::Completion completion;
  PendingBorrows borrows;
};

// A queue for each stream, in which the front finishes first. Never destroyed: the deleters need a
// running interpreter.
auto& queues = *new std::map<std::pair<int, Stream>, std::list<Waiting>>;

}  // namespace

void keep_until_done(PendingBorrows borrows, Device gpu, Stream stream) {
  Waiting waiting{detail::Completion(gpu, stream), std::move(borrows)};
  queues[{gpu.index(), stream}].push_back(std::move(waiting));
}

void release_finished_borrows() {
  if (queues.empty()) return;
  // Deleters run Python code, which may launch, so they run only once the queues are in order.
  std::list<Waiting> finished;
  for (auto it = queues.begin(); it != queues.end();) {
    std::list<Waiting>& queue = it->second;
    while (!queue.empty() && queue.front().completion.done())
      finished.splice(finished.end(), queue, queue.begin());
    it = queue.empty() ? queues.erase(it) : std::next(it);
  }
}

}  // namespace kernlet::python
