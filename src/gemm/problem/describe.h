#pragma once

#include <initializer_list>

#include "gemm/problem/problem.h"
#include "kernlet/gemm/gemm.h"

// Checks a call's arguments, and describes them as a GemmProblem. Every error names its argument.
namespace kernlet::detail {

/// From A, each B and the operands. The output has its sizes and default dtype, and no memory yet.
GemmProblem describe_dense(const gemm::Epilogue& epilogue, Arguments inputs);

/// The same, for matrices that the caller has checked.
GemmProblem describe_matrices(const gemm::Epilogue& epilogue,
                              std::initializer_list<Matrix> matrices, Arguments operands);

/// Checks the output against the problem and its inputs.
void describe_output(const gemm::Epilogue& epilogue, GemmProblem& problem, const Argument& out);
/// The same, or from a dtype alone a row-major output with no memory.
void assume_output(const gemm::Epilogue& epilogue, GemmProblem& problem, const gemm::Output& out);

gemm::Result result_of(const GemmProblem& problem);

}  // namespace kernlet::detail
