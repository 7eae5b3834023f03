#pragma once

#include <memory>
#include <vector>

#include "bindings/readers/dlpack.h"

// Arrays taken through __dlpack__ whose kernels may still be running. Their producers cannot know
// of the launch, so each is kept until its stream has passed it.
namespace kernlet::python {

using Loans = std::vector<std::unique_ptr<Borrowed>>;

void keep_until_done(Loans loans, Device gpu, Stream stream);

/// Gives back those that are done. It does not wait, and costs a test when there are none.
void return_finished_loans();

}  // namespace kernlet::python
