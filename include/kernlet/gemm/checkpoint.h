#pragma once

#include <map>
#include <memory>
#include <string>

#include "kernlet/gemm/quantized.h"

namespace kernlet::detail {
struct StoredLayer;
}

namespace kernlet::gemm {

/// One quantised linear layer of a checkpoint, of shape (N, K), or the stacked layers of some
/// experts, of shape (G, N, K). It reads block FP8, GPTQ, AWQ, compressed-tensors, gpt-oss's MXFP4
/// and ModelOpt's NVFP4. It refers to the tensors, and waits for their GPU if it must read some on
/// the host.
class CheckpointLayer {
 public:
  /// By the last part of each name, such as "weight_scale".
  using Tensors = std::map<std::string, Argument, std::less<>>;
  /// The entries of `quantization_config` that are not null, as text in lower case. A nested key is
  /// a path, such as "config_groups/group_0/weights/num_bits". A list is "128,128", and a bool is
  /// "true" or "false".
  using Config = std::map<std::string, std::string, std::less<>>;

  /// Throws ArgumentValueError or ArgumentTypeError for any layout that it does not know.
  CheckpointLayer(const Tensors& tensors, const Config& config);

  const Encoding& encoding() const;
  const std::vector<std::int64_t>& shape() const;
  /// The name of the tensor that has the values. Unless the encoding is packed, a Quantized takes
  /// that tensor as it is.
  const std::string& values_name() const;

  /// Fills `out`, a Quantized with this encoding and shape: its scales, and any packed values.
  void convert(const Argument& out, std::optional<Stream> stream = {}) const;

 private:
  std::shared_ptr<const detail::StoredLayer> layer_;
};

}  // namespace kernlet::gemm
