#pragma once

#include "kernlet/gemm/checkpoint.h"

namespace kernlet::detail {

inline constexpr std::string_view kLoadQuantized = "load_quantized";

/// One way in which a config lets a layer be stored.
struct StoredScheme {
  gemm::Format format;
  /// Whether one scale serves the whole matrix. The format then has one for each row.
  bool is_per_tensor = false;
};

struct StoredSchemes {
  /// A config may quantise different layers in different ways. It has at least one.
  std::vector<StoredScheme> readable;
  /// Why each of its other ways cannot be read.
  std::vector<std::string> unreadable;
};

/// Throws ArgumentValueError unless some layer under that config can be read.
StoredSchemes read_schemes(const gemm::CheckpointLayer::Config& config);

}  // namespace kernlet::detail
