#pragma once

#include "kernlet/gemm/gemm.h"

namespace kernlet::gemm {

/// Two GEMMs, of which the first's result is the second's A. It lies in a workspace, in its default
/// dtype.
class Chain {
 public:
  /// Throws ArgumentValueError unless the first has one result, which is not reduced.
  Chain(Gemm first, Gemm second);

  /// `first` are all the inputs of the first, and `second` those of the second after A.
  void operator()(Arguments first, Arguments second, Arguments outs,
                  const Options& options = {}) const;

 private:
  Gemm first_, second_;
};

}  // namespace kernlet::gemm
