#include "compile/gpu_only.h"

#include "base/text.h"
#include "compile/diagnostics.h"

namespace kernlet::detail {
namespace {

struct Sign {
  std::string_view text;
  std::string_view feature;
};

// Looked for in each error and the source line that it quotes.
constexpr Sign kSigns[] = {
    {"grid-wide sync", "grid-wide sync"},
    {"tile of more than 32", "a tile of more than 32 threads"},
    {"'cub'", "a part of CUB other than its reductions, scans, loads and stores"},
    {"cub::", "a part of CUB other than its reductions, scans, loads and stores"},
    {"thrust::", "a part of Thrust other than complex, pair and tuple"},
    {"cutlass", "CUTLASS"},
    {"cute::", "CUTLASS"},
    {"experimental::", "WMMA on less than a byte"},
    {"'CUtensorMap'", "TMA"},
    {"cuda::barrier", "TMA or asynchronous copies"},
    {"cuda::pipeline", "TMA or asynchronous copies"},
    {"make_pipeline", "TMA or asynchronous copies"},
    {"__pipeline_", "TMA or asynchronous copies"},
    {"memcpy_async", "TMA or asynchronous copies"},
    {"__cluster_dims__", "clusters"},
    {"this_cluster", "clusters"},
    {"'cluster_group'", "clusters"},
    {"ptx::", "inline PTX"},
    {"'asm'", "inline PTX"},
    {"put constraint", "inline PTX"},
    {"asm operand", "inline PTX"},
    {": Error: ", "inline PTX"},
    {"CUtexObject", "textures"},
    {"cudaStreamCreate", "a launch from device code"},
    {"aligned_size_t", "TMA or asynchronous copies"},
    {"::\"", "inline PTX"},
    {"'tex1D", "textures"},
    {"'tex2D", "textures"},
    {"'tex3D", "textures"},
    {"'texCubemap", "textures"},
    {"'surf1D", "surfaces"},
    {"'surf2D", "surfaces"},
    {"'surf3D", "surfaces"},
    {"curand_mtgp32", "cuRAND's Mersenne Twister"},
    {"_fp4", "FP4"},
    {"<<<", "a launch from device code"},
};

}  // namespace

std::string gpu_only_feature(std::string_view log) {
  const std::vector<Diagnostic> errors = errors_in_source(log);
  if (errors.empty()) return {};
  for (const Diagnostic& one : errors) {
    for (const auto& [text, feature] : kSigns) {
      if (contains(one.text, text)) return std::string(feature);
    }
  }
  const std::string_view line = split(errors.front().text, '\n').front();
  const bool unknown = contains(line, "was not declared") || contains(line, "does not name a type");
  return unknown && contains(line, "error: '__")
             ? std::string(split(line.substr(line.find("error: ")), '\'')[1])
             : "";
}

}  // namespace kernlet::detail
