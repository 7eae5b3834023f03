#pragma once

#include "kernlet/gemm/checkpoint.h"

namespace kernlet::detail {

inline constexpr std::string_view kLoadQuantized = "load_quantized";

/// Which tensors a layer has, and how they hold its numbers.
enum class StoredLayout : std::uint8_t {
  kBytes,
  kGptqV1,
  kGptqV2,
  kAwq,
  kCompressedTensors,
  kGptOss,
  kModelOpt
};

/// One way in which a config lets a layer be stored.
struct StoredScheme {
  gemm::Format format;
  /// Whether one scale serves the whole matrix. The format then has one for each row.
  bool is_per_tensor = false;
  StoredLayout layout = StoredLayout::kBytes;

  // The rest is for int4.

  /// The columns under one scale, or -1 for a whole row.
  std::int64_t group = -1;
  bool is_symmetric = true;
  /// Whether a layer must say which group each column is in.
  bool has_group_indices = false;
  /// Whether GPTQModel wrote it, whose version 1 subtracts from whole words of zero points.
  bool borrows_in_words = false;

  bool operator==(const StoredScheme&) const = default;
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
