#include "jit/recipe.h"

#include "base/text.h"
#include "compile/diagnostics.h"
#include "compile/includes/source_pack.h"
#include "jit/compiler_choice.h"

namespace kernlet::detail {

std::string Recipe::build(Product product, const std::string& name) const {
  SourcePack::require_unchanged(source_);
  CompileRequest request = request_;
  request.product = product;
  if (product == Product::PtxWithLines)
    request.includes.emplace_back("kernlet/detail/checking.cuh");
  Builder builder;
  Built built = build_with_suitable_compiler(
      builder, request, cat(name, product == Product::Ptx ? " as PTX" : " with checks"));
  if (!built.output.succeeded)
    throw_compile_error(source_, name, request.arch, built.output.log, built.remedy);
  builder.keep_answers();
  return std::move(built.output.binary);
}

}  // namespace kernlet::detail
