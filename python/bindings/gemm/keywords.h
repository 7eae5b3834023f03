#pragma once

#include <optional>
#include <span>

#include "bindings/gemm/traced.h"
#include "gemm/problem/problem.h"

namespace kernlet::python {

/// The options of a GEMM's call. They refer to the dict that they came from.
struct GemmKeywords {
  /// `given` may be null.
  explicit GemmKeywords(PyObject* given);

  nb::handle out;
  nb::handle out_dtype;
  gemm::Options options;
  /// Whether some keyword is none of these, and so names an operand or is wrong.
  bool has_others = false;
};

/// What `out` and `out_dtype` say of each result.
class OutputKeywords {
 public:
  OutputKeywords(const PyGemm& function, const GemmKeywords& keywords);

  std::size_t size() const { return outs_.size(); }
  /// Null where the call makes a new array.
  PyObject* out(std::size_t index) const { return outs_[index]; }
  bool has_all_outs() const { return std::ranges::count(outs_, nullptr) == 0; }
  bool has_an_out() const { return std::cmp_less(std::ranges::count(outs_, nullptr), size()); }

  /// Throws ArgumentTypeError if a dtype disagrees with its `out`, which was read as `array`.
  void check_dtype(std::size_t index, const Argument& array) const;
  /// Of a new array, whose default is `usual`.
  DType dtype(std::size_t index, DType usual) const;

 private:
  const PyGemm& function_;
  detail::InlineVector<PyObject*, detail::kMostOutputs> outs_;
  detail::InlineVector<std::optional<DType>, detail::kMostOutputs> dtypes_;
};

}  // namespace kernlet::python
