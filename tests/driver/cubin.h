#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

struct KernelFacts {
  std::vector<std::size_t> parameter_sizes;
  int most_threads = 1024;
  int shared_bytes = 0;
};

/// What ptxas wrote about each kernel, by symbol. It shares no code with the library, so it is a
/// second opinion on the signatures.
struct Cubin {
  explicit Cubin(const char* image);

  int capability;
  /// Their first values, by symbol.
  std::map<std::string, std::string> variables;
  std::map<std::string, KernelFacts> kernels;
};

}  // namespace stand_in
