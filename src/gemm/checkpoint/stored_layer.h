#pragma once

#include <set>

#include "gemm/checkpoint/config.h"
#include "gemm/problem/tensors.h"
#include "kernlet/gemm/packed/abi.h"

namespace kernlet::detail {

/// A layer whose tensors have passed their checks.
struct StoredLayer {
  gemm::Encoding encoding;
  /// (N, K) or (G, N, K).
  std::vector<std::int64_t> shape;
  std::string values_name;
  /// Those that the kernels read.
  std::vector<Argument> tensors;
  /// For 8 bits only its scales are set.
  KernletStoredLayer source{};
  /// If the encoding is reordered: each matrix's columns, sorted by their groups.
  std::vector<std::int32_t> order;
};

/// Takes a layer's tensors by name, so that it can refuse any that are left.
class LayerTensors {
 public:
  /// `remedy` is for a tensor that does not fit the config.
  LayerTensors(const gemm::CheckpointLayer::Tensors& tensors, std::string remedy)
      : tensors_(tensors), remedy_(std::move(remedy)) {}

  bool has(std::string_view name) const { return tensors_.contains(name); }
  /// Exactly one of the names must be present.
  NamedArgument take(std::initializer_list<std::string_view> names);
  /// The same, with one of the dtypes.
  NamedArgument take(std::initializer_list<std::string_view> names,
                     std::initializer_list<DType> dtypes);
  /// What comes before `suffix` in the first name that ends with it.
  std::string prefix_of(std::string_view suffix) const;
  void ignore(std::string name) { taken_.insert(std::move(name)); }

  /// Any other tensor could change what the values mean. A bias, and the scales of activations, do
  /// not.
  void refuse_the_rest() const;
  const std::string& remedy() const { return remedy_; }

 private:
  const gemm::CheckpointLayer::Tensors& tensors_;
  std::string remedy_;
  std::set<std::string, std::less<>> taken_;
};

// These throw unless the tensors are a layer of that scheme.

/// With `may_have_zero_points`, some other scheme of the config may need them.
StoredLayer read_byte_layer(const StoredScheme& scheme, LayerTensors& tensors,
                            bool may_have_zero_points);
StoredLayer read_packed_layer(const StoredScheme& scheme, LayerTensors& tensors);

}  // namespace kernlet::detail
