#pragma once

#include <memory>
#include <vector>

#include "bindings/arrays/readers/dlpack.h"

// Arrays taken through __dlpack__ whose kernels may still be running. Their producers cannot know
// of the launch, so each is kept until its stream has passed it.
namespace kernlet::python {

using PendingBorrows = std::vector<std::unique_ptr<Borrowed>>;

void keep_until_done(PendingBorrows borrows, Device gpu, Stream stream);

/// Gives back those that are done. It does not wait, and costs a test when there are none.
void release_finished_borrows();

}  // namespace kernlet::python
