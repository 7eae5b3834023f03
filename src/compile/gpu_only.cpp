#include "compile/gpu_only.h"

#include "base/text.h"

namespace kernlet::detail {
namespace {

struct Sign {
  std::string_view text;
  std::string_view feature;
};

// Looked for in the first error and the source line that it quotes.
constexpr Sign kSigns[] = {
    {"grid-wide sync", "grid-wide sync"},
    {"tile of more than 32", "a tile of more than 32 threads"},
    {"cub/", "CUB"},
    {"'cub'", "CUB"},
    {"thrust/", "Thrust"},
    {"cutlass/", "CUTLASS"},
    {"cute/", "CUTLASS"},
    {"mma.h", "tensor cores (wmma)"},
    {"wmma", "tensor cores (wmma)"},
    {"'nvcuda'", "tensor cores (wmma)"},
    {"'CUtensorMap'", "TMA"},
    {"cuda/barrier", "TMA or asynchronous copies"},
    {"cuda/pipeline", "TMA or asynchronous copies"},
    {"cuda_pipeline", "TMA or asynchronous copies"},
    {"memcpy_async", "TMA or asynchronous copies"},
    {"__cluster_dims__", "clusters"},
    {"this_cluster", "clusters"},
    {"'cluster_group'", "clusters"},
    {"coalesced_", "coalesced groups"},
    {"cuda/ptx", "inline PTX"},
    {"'asm'", "inline PTX"},
    {"put constraint", "inline PTX"},
    {"asm operand", "inline PTX"},
    {"Assembler messages", "inline PTX"},
    {"cudaTextureObject_t", "textures"},
    {"cudaSurfaceObject_t", "surfaces"},
    {"'clock64'", "the GPU's clock"},
    {"curand", "cuRAND"},
    {"cuda_fp4", "FP4"},
    {"cuComplex.h", "cuComplex.h"},
};

/// The first error, up to the next line at the margin.
std::string_view first_error(std::string_view log) {
  const std::size_t at = std::min(log.find("error:"), log.find("Assembler messages"));
  if (at == std::string_view::npos) return {};
  std::size_t end = log.find('\n', at);
  while (end != std::string_view::npos && log.substr(end).starts_with("\n "))
    end = log.find('\n', end + 1);
  return log.substr(at, end - at);
}

}  // namespace

std::string gpu_only_feature(std::string_view log) {
  const std::string_view error = first_error(log);
  // Where CUDA is installed, its own headers are found, and the error is inside them.
  std::string evidence(error);
  for (const std::string_view line : split(log.substr(0, log.find("error:")), '\n')) {
    if (const std::size_t at = line.find("/include/"); at != std::string_view::npos)
      evidence += line.substr(at);
  }
  for (const auto& [text, feature] : kSigns) {
    if (contains(evidence, text)) return std::string(feature);
  }
  const std::string_view line = error.substr(0, error.find('\n'));
  if (line.starts_with("error: cuda") && contains(line, "No such file")) {
    return cat("the header ", trim(split(line, ':')[1]));
  }
  const bool unknown = contains(line, "was not declared") || contains(line, "does not name a type");
  return unknown && line.starts_with("error: '__") ? std::string(split(line, '\'')[1]) : "";
}

}  // namespace kernlet::detail
