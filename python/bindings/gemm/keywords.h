#pragma once

#include <optional>
#include <span>

#include "bindings/objects.h"
#include "kernlet/gemm/gemm.h"

namespace kernlet::python {

/// The options of a GEMM's call. They refer to the dict that they came from.
struct GemmKeywords {
  /// `given` may be null.
  explicit GemmKeywords(PyObject* given);

  /// Throws ArgumentTypeError if `out_dtype` disagrees with `out`, which was read as `array`.
  void check_out_dtype(const gemm::Gemm& function, const Argument& array) const;

  nb::handle out;
  std::optional<DType> out_dtype;
  gemm::Options options;
  /// Whether some keyword is none of these, and so names an operand or is wrong.
  bool has_others = false;
};

inline std::span<PyObject* const> tuple_items(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()),
          static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

}  // namespace kernlet::python
