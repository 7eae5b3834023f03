#include "gemm/cutlass/engine.h"

#include "base/text.h"
#include "gemm/cutlass/config.h"

namespace kernlet::detail {
namespace {

std::string source_of(const gemm::Epilogue& epilogue, const Problem& problem, Family family,
                      const Tile& tile) {
  const bool hopper = family == Family::Sm90;
  return cat(
      "#include <kernlet/gemm/cutlass/", hopper ? "sm90" : "sm80", ".cuh>\n",
      epilogue_source(epilogue, problem), "using Gemm = gemm::", hopper ? "Sm90" : "Sm80",
      "<Fused, ", cutlass_type(dtype_of(problem.a)), ", ", cutlass_type(dtype_of(problem.b)), ", ",
      truth(problem.a_along_k), ", ", truth(problem.b_along_k), ", ", tile.m, ", ", tile.n, ", ",
      hopper ? cat(tile.k, ", ", tile.cluster_m, ", ", tile.cluster_n, ", ", truth(tile.ping_pong))
             : truth(family != Family::Simt),
      ">;\n\n#include <kernlet/gemm/cutlass/library.cuh>\n");
}

std::string name_of(const gemm::Epilogue& epilogue, const Problem& problem, Family family,
                    const Tile& tile) {
  constexpr const char* kFamilies[] = {"simt", "sm80", "sm89", "sm90"};
  return cat(epilogue.name(), "<cutlass ", kFamilies[static_cast<int>(family)], ' ', tile.m, 'x',
             tile.n, ", ", name_of(dtype_of(problem.a)), ", ", problem.a_along_k ? "row" : "column",
             " by ", problem.b_along_k ? "column" : "row", ", to ", name_of(dtype_of(problem.out)),
             '>');
}

}  // namespace

std::string_view cutlass_type(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return "cutlass::half_t";
    case DType::BFloat16:
      return "cutlass::bfloat16_t";
    case DType::Float8E4M3FN:
      return "cutlass::float_e4m3_t";
    case DType::Float8E5M2:
      return "cutlass::float_e5m2_t";
    default:
      return "float";
  }
}

std::shared_ptr<const CompiledKernel> CutlassEngine::run(const gemm::Epilogue& epilogue,
                                                         Problem problem,
                                                         const gemm::Options& options,
                                                         const Site& site) {
  const Family family = choose_family(problem, options, site.capability);
  Packer packer(problem, demands_of(family, problem));
  const Config config = choose_config(family, problem, epilogue.clocks_per_item());
  const Tile& tile = config.tile;
  const VariantKey key(
      problem, {site.capability << 8 | site.arch.back(), static_cast<int>(family), tile.m, tile.n,
                tile.k, tile.cluster_m, tile.cluster_n, tile.ping_pong});
  const auto build = [&] {
    // Only that target has Hopper's instructions, and it runs on the same GPUs.
    return LibraryKernel::build(name_of(epilogue, problem, family, tile),
                                source_of(epilogue, problem, family, tile), problem,
                                site.arch == "sm_90" ? "sm_90a" : site.arch);
  };
  std::shared_ptr<const LibraryKernel> library = libraries_.get(key, options.engine, build);
  if (!library) return nullptr;
  packer.copy(site);
  if (!site.launches()) return library;
  for_each_part(problem, [&](const Problem& part) {
    KernletGemmCall call{.a = part.a,
                         .b = part.b,
                         .out = part.out,
                         .operands = part.operands,
                         .strip = config.strip,
                         .along_m = config.along_m};
    library->launch(call, site);
  });
  return library;
}

}  // namespace kernlet::detail
