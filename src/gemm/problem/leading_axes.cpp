#include "gemm/problem/leading_axes.h"

#include <algorithm>

namespace kernlet::detail {
namespace {

/// Calls `visit` with each tensor and its number.
template <class Visit>
void for_each_tensor(GemmProblem& problem, const Visit& visit) {
  std::size_t index = 0;
  for (Matrix& matrix : problem.matrices) {
    visit(matrix.values, index++);
    if (matrix.scales) visit(matrix.scales->tensor, index++);
  }
  for (EpilogueOperand& operand : problem.operands) visit(operand.tensor, index++);
  for (GemmOutput& output : problem.outputs) {
    visit(output.tensor, index++);
    if (output.scales) visit(*output.scales, index++);
  }
}

}  // namespace

std::optional<std::int64_t> LeadingAxes::broadcast(std::span<const std::int64_t> sizes) {
  while (sizes_.size() < sizes.size()) {
    sizes_.push_back(1);
    std::rotate(sizes_.begin(), sizes_.end() - 1, sizes_.end());
  }
  std::int64_t* own = sizes_.end() - sizes.size();
  for (const std::int64_t size : sizes) {
    if (*own != 1 && size != 1 && size != *own) return *own;
    if (size != 1) *own = size;
    ++own;
  }
  return std::nullopt;
}

bool LeadingAxes::covers(std::span<const std::int64_t> sizes) const {
  return sizes.size() <= sizes_.size() &&
         std::equal(sizes.begin(), sizes.end(), sizes_.end() - sizes.size(),
                    [](std::int64_t size, std::int64_t own) { return size == 1 || size == own; });
}

void LeadingAxes::add(const ArrayView* array, int trailing) {
  if (sizes_.empty()) return;
  Strides& strides = strides_.push_back({});
  if (!array) return;
  const std::span<const std::int64_t> sizes = of(*array, trailing);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] > 1)
      strides[sizes_.size() - sizes.size() + axis] =
          array->byte_strides()[axis] / array->item_size();
  }
}

void LeadingAxes::add_contiguous(std::int64_t items) {
  if (sizes_.empty()) return;
  Strides& strides = strides_.push_back({});
  for (std::size_t axis = sizes_.size(); axis-- > 0; items *= sizes_[axis])
    strides[axis] = sizes_[axis] > 1 ? items : 0;
}

LeadingAxes::Run LeadingAxes::longest_run() const {
  const int count = static_cast<int>(sizes_.size());
  if (std::ranges::count(sizes_, 0) > 0) return {0, count, 0, 0};
  Run longest;
  Run run;
  for (int axis = 0; axis < count; ++axis) {
    if (sizes_[axis] == 1) continue;
    const bool continues =
        run.size > 1 && std::ranges::all_of(strides_, [&](const Strides& strides) {
          return strides[run.inner] == strides[axis] * sizes_[axis];
        });
    run = {continues ? run.begin : axis, axis + 1, axis, (continues ? run.size : 1) * sizes_[axis]};
    if (run.size >= longest.size) longest = run;
  }
  return longest;
}

void LeadingAxes::for_each_batch(GemmProblem& problem, bool only_first,
                                 const std::function<void(GemmProblem&)>& visit) const {
  if (sizes_.empty()) {
    visit(problem);
    return;
  }
  const Run run = longest_run();
  problem.sizes[kBatch] = run.size;
  for_each_tensor(problem, [&](TensorArg& tensor, std::size_t index) {
    tensor.strides[kBatch] = run.size > 1 ? strides_[index][run.inner] : 0;
    tensor.sizes[kBatch] = tensor.strides[kBatch] != 0 ? run.size : 1;
  });
  for (GemmOutput& output : problem.outputs) output.tensor.sizes[kBatch] = run.size;

  Sizes outer = sizes_;
  std::fill(outer.begin() + run.begin, outer.begin() + run.end, 1);
  std::int64_t batches = 1;
  for (const std::int64_t size : outer) batches *= size;
  if (batches == 1 || only_first) {
    visit(problem);
    return;
  }
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    GemmProblem moved = problem;
    std::int64_t rest = batch;
    for (std::size_t axis = outer.size(); axis-- > 0; rest /= outer[axis]) {
      for_each_tensor(moved, [&](TensorArg& tensor, std::size_t index) {
        const std::int64_t items = rest % outer[axis] * strides_[index][axis];
        if (items != 0)
          tensor.data = static_cast<char*>(tensor.data) + items * size_of(dtype_of(tensor));
      });
    }
    visit(moved);
  }
}

}  // namespace kernlet::detail
