#include "gemm/quantize/checkpoint_config.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

using gemm::Format;

/// The entries under one path of a config.
class ConfigSection {
 public:
  ConfigSection(const gemm::CheckpointLayer::Config& config, std::string path)
      : config_(config), path_(std::move(path)) {}

  ConfigSection operator/(std::string_view key) const { return {config_, cat(path_, key, '/')}; }

  std::string_view get(std::string_view key, std::string_view usual = "") const {
    const auto found = config_.find(cat(path_, key));
    return found == config_.end() ? usual : found->second;
  }

  /// It throws unless the entry is one of `allowed`. One that is absent counts as `usual`.
  std::string_view choice(std::string_view key, std::initializer_list<std::string_view> allowed,
                          std::string_view usual = "") const {
    const std::string_view value = get(key, usual);
    if (std::ranges::count(allowed, value) > 0) return value;
    throw ArgumentValueError(cat("the config's ", replace_all(cat(path_, key), "/", "."), " is ",
                                 value.empty() ? "missing" : cat('\'', value, '\''),
                                 ", and kernlet reads only ", join(allowed, " or ")));
  }

  std::set<std::string> keys() const {
    std::set<std::string> all;
    for (const auto& [path, value] : config_) {
      if (path.starts_with(path_))
        all.insert(path.substr(path_.size(), path.find('/', path_.size()) - path_.size()));
    }
    return all;
  }

 private:
  const gemm::CheckpointLayer::Config& config_;
  std::string path_;
};

StoredScheme read_fp8(const ConfigSection& config) {
  config.choice("fmt", {"e4m3"}, "e4m3");
  if (config.get("weight_block_size").empty()) return {Format::Fp8Row, true};
  config.choice("weight_block_size", {"128,128"});
  return {Format::Fp8Block};
}

StoredScheme read_config_group(const ConfigSection& config, const ConfigSection& group) {
  (group.get("format").empty() ? config : group)
      .choice("format", {"float-quantized", "int-quantized", "naive-quantized"});
  const ConfigSection weights = group / "weights";
  weights.choice("num_bits", {"8"}, "8");
  weights.choice("symmetric", {"true"}, "true");
  if (weights.choice("type", {"float", "int"}, "int") == "int")
    return {Format::Int8Row, weights.choice("strategy", {"channel", "tensor"}) == "tensor"};
  const std::string_view strategy =
      weights.choice("strategy", {"channel", "tensor", "block", "group"});
  if (strategy == "block") {
    weights.choice("block_structure", {"128,128", "128x128"});
    return {Format::Fp8Block};
  }
  if (strategy == "group") {
    weights.choice("group_size", {"128"});
    return {Format::Fp8Group};
  }
  return {Format::Fp8Row, strategy == "tensor"};
}

StoredSchemes read_compressed_tensors(const ConfigSection& config) {
  if (!(config / "transform_config").keys().empty())
    throw ArgumentValueError("the config has a transform_config, whose rotations kernlet lacks");
  StoredSchemes schemes;
  for (const std::string& name : (config / "config_groups").keys()) {
    const ConfigSection group = config / "config_groups" / name;
    if ((group / "weights").keys().empty()) continue;
    try {
      schemes.readable.push_back(read_config_group(config, group));
    } catch (const ArgumentValueError& error) {
      schemes.unreadable.emplace_back(error.what());
    }
  }
  if (!schemes.readable.empty()) return schemes;
  throw ArgumentValueError(schemes.unreadable.empty()
                               ? "the config has no config_groups with weights"
                               : schemes.unreadable.front());
}

}  // namespace

StoredSchemes read_schemes(const gemm::CheckpointLayer::Config& entries) {
  const ConfigSection config(entries, "");
  try {
    if (config.choice("quant_method", {"fp8", "compressed-tensors"}) == "fp8")
      return {{read_fp8(config)}, {}};
    return read_compressed_tensors(config);
  } catch (const ArgumentValueError& error) {
    throw ArgumentValueError(
        cat(kLoadQuantized, ": ", error.what(), ".\n",
            config.get("quant_method").empty()
                ? "Pass the quantization_config of the checkpoint's config.json."
                : "Dequantise the layer with its own package, and pass it to gemm.quantize."));
  }
}

}  // namespace kernlet::detail
