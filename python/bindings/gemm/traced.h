#pragma once

#include <algorithm>

#include "bindings/objects.h"
#include "gemm/expression.h"
#include "kernlet/gemm/gemm.h"

namespace kernlet::python {

/// One trace of a Python function.
struct PyGemm {
  const std::string& name() const { return gemm.epilogue().name(); }
  bool quantizes() const {
    return std::ranges::any_of(gemm.epilogue().expression().usage.results,
                               &detail::expr::Usage::OfResult::is_quantized);
  }

  gemm::Gemm gemm;
  /// Whether the function returned a tuple, which may be of one value.
  bool gives_tuple = false;
  /// What the package keeps of earlier calls that recorded a gradient. None of it may refer to
  /// this.
  nb::dict recorded{};
};

inline std::span<PyObject* const> tuple_items(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(tuple.ptr()))};
}

}  // namespace kernlet::python
