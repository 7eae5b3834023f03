#include <algorithm>

#include "base/text.h"
#include "gemm/checkpoint/stored_layer.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

NamedArgument LayerTensors::take(std::initializer_list<std::string_view> names) {
  const auto is_present = [&](std::string_view name) { return has(name); };
  const auto count = std::ranges::count_if(names, is_present);
  if (count != 1) {
    const bool has_dots =
        std::ranges::any_of(tensors_, [](const auto& x) { return contains(x.first, "."); });
    throw ArgumentValueError(
        cat(kLoadQuantized, ": the layer has ", count == 0 ? "no " : "both ",
            join(names, count == 0 ? " or " : " and "), ".\n",
            has_dots ? "Name each tensor by the part after its last dot."
                     : "Pass all the tensors of one layer that the config does not ignore."));
  }
  const auto& [name, tensor] = *tensors_.find(*std::ranges::find_if(names, is_present));
  taken_.insert(name);
  return {kLoadQuantized, name, tensor};
}

NamedArgument LayerTensors::take(std::initializer_list<std::string_view> names,
                                 std::initializer_list<DType> dtypes) {
  const NamedArgument named = take(names);
  if (std::ranges::count(dtypes, named.array().dtype()) == 0) {
    std::vector<std::string_view> allowed;
    for (const DType dtype : dtypes) allowed.push_back(name_of(dtype));
    named.refuse_type(cat(join(allowed, " or "), ", as the config says"), remedy_);
  }
  to_tensor(named);  // It checks the alignment.
  return named;
}

std::string LayerTensors::prefix_of(std::string_view suffix) const {
  for (const auto& [name, tensor] : tensors_) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return {};
}

void LayerTensors::refuse_the_rest() const {
  constexpr std::string_view kHarmless[] = {
      "bias",         "input_scale",      "input_zero_point", "input_global_scale",
      "output_scale", "activation_scale", "k_scale",          "v_scale"};
  for (const auto& [name, tensor] : tensors_) {
    if (taken_.contains(name) || name.ends_with("_bias") || std::ranges::count(kHarmless, name) > 0)
      continue;
    throw ArgumentValueError(cat(kLoadQuantized, ": the tensor '", name,
                                 "' is no part of a layer that kernlet reads under this config.\n",
                                 contains(name, ".")
                                     ? "Name each tensor by the part after its last dot."
                                     : "Pass the tensors of one layer, and their own config."));
  }
}

}  // namespace kernlet::detail
