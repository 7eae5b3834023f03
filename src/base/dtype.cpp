#include "kernlet/base/dtype.h"

#include <array>

namespace kernlet {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"bool",
                                                         "int8",
                                                         "int16",
                                                         "int32",
                                                         "int64",
                                                         "uint8",
                                                         "uint16",
                                                         "uint32",
                                                         "uint64",
                                                         "float16",
                                                         "bfloat16",
                                                         "float32",
                                                         "float64",
                                                         "float8_e4m3fn",
                                                         "float8_e5m2",
                                                         "complex64",
                                                         "complex128",
                                                         "float8_e8m0fnu",
                                                         "float4_e2m1fn_x2",
                                                         "structured",
                                                         "unsupported-dtype"});
static_assert(kNames.size() == static_cast<std::size_t>(DType::Other) + 1);

}  // namespace

std::string_view name_of(DType dtype) { return kNames[static_cast<std::size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(DType::Record); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace kernlet
