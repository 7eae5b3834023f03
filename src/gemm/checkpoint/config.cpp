#include "gemm/checkpoint/config.h"

#include <algorithm>
#include <charconv>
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
    refuse(key, value, join(allowed, " or "));
  }

  std::int64_t group_size() const {
    const std::string_view text = get("group_size");
    std::int32_t size = 0;
    const char* end = std::from_chars(text.begin(), text.end(), size).ptr;
    if (end == text.end() && (size == -1 || (size > 0 && size % 16 == 0))) return size;
    refuse("group_size", text, "a multiple of 16, or -1");
  }

  /// This section if it has the entry, and otherwise the other.
  const ConfigSection& or_else(const ConfigSection& other, std::string_view key) const {
    return get(key).empty() ? other : *this;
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
  [[noreturn]] void refuse(std::string_view key, std::string_view value,
                           std::string_view allowed) const {
    throw ArgumentValueError(cat("the config's ", replace_all(cat(path_, key), "/", "."), " is ",
                                 value.empty() ? "missing" : cat('\'', value, '\''),
                                 ", and kernlet reads only ", allowed));
  }

  const gemm::CheckpointLayer::Config& config_;
  std::string path_;
};

StoredScheme read_fp8(const ConfigSection& config) {
  config.choice("fmt", {"e4m3"}, "e4m3");
  if (config.get("weight_block_size").empty()) return {Format::Fp8Row, true};
  config.choice("weight_block_size", {"128,128"});
  return {Format::Fp8Block};
}

/// `own` has what some layers change.
StoredScheme read_gptq(const ConfigSection& config, const ConfigSection& own) {
  own.or_else(config, "bits").choice("bits", {"4"});
  config.choice("is_marlin_format", {"false"}, "false");
  const std::string_view version =
      config.choice("checkpoint_format", {"gptq", "gptq_v2"},
                    config.choice("format", {"gptq", "gptq_v2"}, "gptq"));
  if (config.get("format", version) != version)
    throw ArgumentValueError("the config's format and its checkpoint_format differ");
  return {.format = Format::Int4,
          .layout = version == "gptq" ? StoredLayout::kGptqV1 : StoredLayout::kGptqV2,
          .group = own.or_else(config, "group_size").group_size(),
          .is_symmetric = own.or_else(config, "sym").get("sym") == "true",
          .has_group_indices = own.or_else(config, "desc_act").get("desc_act") == "true" &&
                               config.get("static_groups") != "true",
          .borrows_in_words = contains(config.get("meta/quantizer"), "gptqmodel")};
}

StoredScheme read_awq(const ConfigSection& config) {
  config.choice("bits", {"4"}, "4");
  config.choice("zero_point", {"true"}, "true");
  for (const std::string_view key : {"version", "format", "checkpoint_format"})
    config.choice(key, {"gemm"}, "gemm");
  return {.format = Format::Int4, .layout = StoredLayout::kAwq, .group = config.group_size()};
}

StoredScheme read_modelopt(const ConfigSection& config) {
  if (config.choice("quant_algo", {"nvfp4", "w4a16_nvfp4", "fp8"}) == "fp8")
    return {Format::Fp8Row, true};
  config.choice("group_size", {"16"}, "16");
  return {.format = Format::NvFp4, .layout = StoredLayout::kModelOpt};
}

StoredScheme read_packed_group(const ConfigSection& weights, std::string_view format) {
  weights.choice("num_bits", {"4"});
  StoredScheme scheme{.format = Format::Int4, .layout = StoredLayout::kCompressedTensors};
  if (format != "pack-quantized") {
    scheme.format = format.starts_with("nv") ? Format::NvFp4 : Format::MxFp4;
    weights.choice("type", {"float"});
    weights.choice("group_size", {scheme.format == Format::NvFp4 ? "16" : "32"});
    return scheme;
  }
  weights.choice("type", {"int"}, "int");
  if (weights.choice("strategy", {"group", "channel"}, "group") == "group")
    scheme.group = weights.group_size();
  scheme.is_symmetric = weights.choice("symmetric", {"true", "false"}, "true") == "true";
  const std::string_view order = weights.get("actorder");
  scheme.has_group_indices = order == "group" || order == "dynamic" || order == "true";
  return scheme;
}

StoredScheme read_config_group(const ConfigSection& config, const ConfigSection& group) {
  const std::string_view format =
      group.or_else(config, "format")
          .choice("format", {"float-quantized", "int-quantized", "naive-quantized",
                             "pack-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized"});
  const ConfigSection weights = group / "weights";
  if (format.ends_with("pack-quantized")) return read_packed_group(weights, format);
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

/// `read` takes each of the sections.
template <class Read>
StoredSchemes read_each(const std::vector<ConfigSection>& sections, const Read& read) {
  StoredSchemes schemes;
  for (const ConfigSection& section : sections) {
    try {
      const StoredScheme scheme = read(section);
      if (std::ranges::count(schemes.readable, scheme) == 0) schemes.readable.push_back(scheme);
    } catch (const ArgumentValueError& error) {
      schemes.unreadable.emplace_back(error.what());
    }
  }
  if (schemes.readable.empty()) throw ArgumentValueError(schemes.unreadable.at(0));
  return schemes;
}

/// `first`, and the sections under `parent`.
std::vector<ConfigSection> sections_of(const ConfigSection& parent,
                                       std::vector<ConfigSection> first = {}) {
  for (const std::string& name : parent.keys()) first.push_back(parent / name);
  return first;
}

StoredSchemes read_compressed_tensors(const ConfigSection& config) {
  if (!(config / "transform_config").keys().empty())
    throw ArgumentValueError("the config has a transform_config, whose rotations kernlet lacks");
  std::vector<ConfigSection> groups;
  for (const ConfigSection& group : sections_of(config / "config_groups")) {
    if (!(group / "weights").keys().empty()) groups.push_back(group);
  }
  if (groups.empty()) throw ArgumentValueError("the config has no config_groups with weights");
  return read_each(groups,
                   [&](const ConfigSection& group) { return read_config_group(config, group); });
}

StoredSchemes read_by_method(const ConfigSection& config) {
  // ModelOpt's hf_quant_config.json names no method.
  const bool is_nested = !config.get("quantization/quant_algo").empty();
  const std::string_view method = config.choice(
      "quant_method", {"fp8", "compressed-tensors", "gptq", "awq", "mxfp4", "modelopt"},
      is_nested ? "modelopt" : "");
  if (method == "fp8") return {{read_fp8(config)}, {}};
  if (method == "awq") return {{read_awq(config)}, {}};
  if (method == "mxfp4") return {{{.format = Format::MxFp4, .layout = StoredLayout::kGptOss}}, {}};
  if (method == "compressed-tensors") return read_compressed_tensors(config);
  if (method == "gptq") {
    return read_each(sections_of(config / "dynamic", {config}),
                     [&](const ConfigSection& own) { return read_gptq(config, own); });
  }
  const ConfigSection top = is_nested ? config / "quantization" : config;
  const std::vector<ConfigSection> layers = sections_of(top / "quantized_layers");
  return read_each(layers.empty() ? std::vector{top} : layers, read_modelopt);
}

}  // namespace

StoredSchemes read_schemes(const gemm::CheckpointLayer::Config& entries) {
  const ConfigSection config(entries, "");
  try {
    return read_by_method(config);
  } catch (const ArgumentValueError& error) {
    throw ArgumentValueError(
        cat(kLoadQuantized, ": ", error.what(), ".\n",
            config.get("quant_method").empty()
                ? "Pass the quantization_config of the checkpoint's config.json."
                : "Dequantise the layer with its own package, and pass it to gemm.quantize."));
  }
}

}  // namespace kernlet::detail
