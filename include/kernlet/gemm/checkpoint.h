#pragma once

#include <map>
#include <string>

#include "kernlet/gemm/quantized.h"

namespace kernlet::gemm {

/// One quantised linear layer of a checkpoint, of shape (N, K), or the stacked layers of some
/// experts, of shape (G, N, K). It reads the block FP8 of DeepSeek and Qwen, and the FP8 and int8
/// of compressed-tensors. The values are used as they are stored. It refers to the tensors.
class CheckpointLayer {
 public:
  /// By the last part of each name, such as "weight_scale".
  using Tensors = std::map<std::string, Argument, std::less<>>;
  /// The entries of `quantization_config` that are not null, as text. A nested key is a path, such
  /// as "config_groups/group_0/weights/num_bits". A list is "128,128", and a bool is "true" or
  /// "false".
  using Config = std::map<std::string, std::string, std::less<>>;

  /// Throws ArgumentValueError or ArgumentTypeError for any layout that it does not know.
  CheckpointLayer(const Tensors& tensors, const Config& config);

  Format format() const { return format_; }
  const Argument& values() const { return values_; }

  /// Fills `out`, a Float32 array of the shape that scales_shape() gives for the values.
  void convert_scales(const Argument& out, std::optional<Stream> stream = {}) const;

 private:
  Format format_;
  Argument values_, stored_scales_;
  /// In items, for the matrices, their blocks of rows and their blocks of columns.
  std::array<long long, 3> strides_{};
};

}  // namespace kernlet::gemm
