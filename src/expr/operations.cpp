#include "expr/operations.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail::expr {
namespace {

// The functions of namespace gemm are in device/kernlet/gemm/epilogue/functions.cuh.
constexpr Operation kOperations[] = {
    {"add", 2, "$0 + $1"},
    {"subtract", 2, "$0 - $1"},
    {"multiply", 2, "$0 * $1"},
    {"divide", 2, "$0 / $1", 10},
    {"power", 2, "$1 == 2 ? $0 * $0 : $1 == 3 ? $0 * $0 * $0 : powf($0, $1)", 2},
    {"negative", 1, "-$0"},
    {"less", 2, "$0 < $1", 1, Type::Bool},
    {"less_equal", 2, "$0 <= $1", 1, Type::Bool},
    {"equal", 2, "$0 == $1", 1, Type::Bool},
    {"and", 2, "$0 != 0 && $1 != 0", 1, Type::Bool},
    {"or", 2, "$0 != 0 || $1 != 0", 1, Type::Bool},
    {"where", 3, "$0 != 0 ? $1 : $2"},
    {"minimum", 2, "gemm::minimum($0, $1)"},
    {"maximum", 2, "gemm::maximum($0, $1)"},
    {"abs", 1, "fabsf($0)"},
    {"exp", 1, "expf($0)", 10},
    {"log", 1, "logf($0)", 20},
    {"sqrt", 1, "sqrtf($0)", 10},
    {"rsqrt", 1, "rsqrtf($0)", 8},
    {"tanh", 1, "tanhf($0)", 20},
    {"sigmoid", 1, "gemm::sigmoid($0)", 16},
    {"relu", 1, "gemm::maximum($0, 0)"},
    {"silu", 1, "$0 * gemm::sigmoid($0)", 16},
    {"gelu", 1, "gemm::gelu($0)", 30},
    {"gelu_tanh", 1, "gemm::gelu_tanh($0)", 16},
};

}  // namespace

const Operation& operation_named(std::string_view name) {
  const auto* found = std::ranges::find(kOperations, name, &Operation::name);
  if (found != std::end(kOperations)) return *found;
  throw ArgumentValueError(cat("An epilogue has no operation '", name, "'. Check the spelling."));
}

}  // namespace kernlet::detail::expr
