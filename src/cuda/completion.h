#pragma once

#include <memory>

#include "kernlet/base/place.h"

namespace kernlet::detail {

class Event;

/// Tells, without waiting, when the work that a stream holds now is over.
class Completion {
 public:
  /// Work that is only being captured into a graph counts as over.
  Completion(Device gpu, Stream stream);

  bool done() const;

 private:
  std::shared_ptr<const Event> event_;
};

}  // namespace kernlet::detail
