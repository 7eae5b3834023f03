#pragma once

#include <set>
#include <string>
#include <vector>

#include "check/gpu/ptx_module.h"
#include "kernlet/compile/signature.h"

namespace kernlet::detail {

struct InstrumentedPtx {
  struct Site {
    std::vector<PtxLine> lines;
    /// KernletAccess's bits.
    unsigned kind;
  };

  std::string text;
  std::vector<Site> sites;
  /// The instructions that use memory and have no check, such as "wmma".
  std::set<std::string> unchecked;
  /// Whether it may leave the address of one of its module's variables in global memory.
  bool stores_address_of_variable = false;
};

/// Puts a check before each access of a kernel and of the functions that it may call. The module
/// was compiled with kernlet/detail/checking.cuh. The kernel can still have `most_threads`.
InstrumentedPtx instrument(const PtxModule& module, const PtxFunction& kernel,
                           const Signature& signature, int most_threads);

}  // namespace kernlet::detail
