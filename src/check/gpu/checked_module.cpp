#include "check/gpu/checked_module.h"

#include <algorithm>

#include "base/text.h"
#include "check/enabled.h"
#include "check/gpu/origins.h"
#include "check/gpu/regions.h"
#include "check/other_memory.h"
#include "check/report.h"
#include "jit/arguments/conversion.h"
#include "jit/images/cubin_image.h"
#include "jit/recipe.h"

namespace kernlet::detail {
namespace {

using kernlet_check::KlFindings;

// The checked module has copies of the variables, at other addresses.
constexpr const char* kVariableAddress =
    "It keeps the address of a __device__ variable in memory. Pass that memory as an array.";

Fault::Memory memory_of(const PtxVariable& variable, const KlFindings& found) {
  using Kind = Fault::Memory::Kind;
  Kind kind = variable.space == "local" ? Kind::Stack : Kind::Variable;
  if (variable.space == "shared") kind = variable.size == 0 ? Kind::DynamicShared : Kind::Shared;
  return {.kind = kind,
          .range = {found.kl_begin, found.kl_begin + found.kl_size},
          .symbol = variable.name};
}

bool is_or_has_pointer(const Argument& argument) {
  return argument.kind() == Argument::Kind::Unchecked ||
         (argument.kind() == Argument::Kind::Tuple &&
          std::ranges::any_of(argument.items(), is_or_has_pointer));
}

void warn_of_gaps(const std::string& name, const KlFindings& found, Arguments arguments,
                  const std::set<std::string>& instructions) {
  if (found.kl_used_other_memory != 0 || std::ranges::any_of(arguments, is_or_has_pointer)) {
    warn_of_other_memory(name);
  } else if (found.kl_lost_origin != 0) {
    warn_unchecked(
        name,
        "Some of its pointers cannot be followed, as when they are stored in memory or passed to a "
        "function that is not inlined, so an overrun may be missed. Check it on the CPU too.");
  }
  if (!instructions.empty())
    warn_unchecked(name, cat("The addresses of these PTX instructions are not checked: ",
                             join(instructions, ", "), '.'));
}

}  // namespace

CheckedModule::CheckedModule(const CompiledKernel& plain, Device device, int most_threads)
    : plain_(plain), device_(device) {
  if (!plain.recipe()) throw Uncheckable("It came from a binary, and checking needs its source.");
  const PtxModule module(plain.recipe()->build(Product::PtxWithLines, plain.name()));
  const auto kernel = std::ranges::find(module.functions(), plain.symbol(), &PtxFunction::name);
  if (kernel == module.functions().end())
    throw Uncheckable(
        "Its symbol changes with each compile. Move it out of the unnamed namespace.");
  if (std::ranges::any_of(kernel->instructions,
                          [](const PtxInstruction& one) { return one.has("setmaxnreg"); }))
    throw Uncheckable("It uses setmaxnreg, which leaves no registers for checks.");
  declared_ = module.variables();
  files_ = module.files();
  instrumented_ = instrument(module, *kernel, plain.signature(), most_threads);
  if (instrumented_.stores_address_of_variable) throw Uncheckable(kVariableAddress);
  checked_ = std::make_unique<const CompiledKernel>(
      CompiledKernel::Description{
          plain.name(), plain.symbol(), plain.arch(), "", "", plain.signature(), {}},
      std::make_shared<const CubinImage>(std::move(instrumented_.text)));
  state_ = static_cast<std::byte*>(
      checked_->image().variable("kernlet_check_state", device).value_or(Image::Storage{}).address);
  find_variables();
  // Its heap, its string literals and tables of virtual functions, and the driver's memory for a
  // grid-wide sync.
  const auto is_named = [&](const char* word) { return contains(module.text(), word); };
  has_own_pointers_ =
      !variables_.empty() ||
      std::ranges::any_of(std::array{"malloc", "$str", "_ZTV", "%envreg"}, is_named);
}

void CheckedModule::find_variables() {
  for (const std::string& symbol : state_variables(plain_.binary())) {
    const auto declared = std::ranges::find(declared_, symbol, &PtxVariable::name);
    if (declared != declared_.end() && declared->holds_data_address)
      throw Uncheckable(kVariableAddress);
    // A table of functions must go on naming this module's.
    if (declared != declared_.end() && (declared->holds_address || declared->space == "shared"))
      continue;
    const auto plain = plain_.image().variable(symbol, device_);
    const auto own = checked_->image().variable(symbol, device_);
    if (!plain || !own || plain->size != own->size)
      throw Uncheckable(
          cat("Its variable ", symbol, " cannot be copied. Pass that memory as an array."));
    variables_.push_back({plain->address, own->address, own->size});
  }
}

void CheckedModule::run(KernletIndex grid, KernletIndex block, Arguments arguments,
                        WrittenArguments written, const std::function<void(void**)>& launch) const {
  const Regions regions(plain_.signature(), arguments, written, state_);
  regions.state().kl_may_have_other_pointers =
      has_own_pointers_ || std::ranges::any_of(arguments, may_hold_address);
  const ConvertedArguments converted(plain_.signature(), regions.arguments());
  const Image& image = checked_->image();
  KlFindings found{};
  {
    const std::scoped_lock turn(turn_);
    image.copy(state_, &regions.state(), sizeof regions.state(), device_);
    for (const Variable& variable : variables_)
      image.copy(variable.own, variable.plain, variable.size, device_);
    launch(converted.parameters());
    image.copy(&found, state_, sizeof found, device_);
    for (const Variable& variable : variables_)
      image.copy(variable.plain, variable.own, variable.size, device_);
  }
  if (found.kl_kind == kernlet_check::kl_none) {
    warn_of_gaps(plain_.name(), found, arguments, instrumented_.unchecked);
    return;
  }

  constexpr Fault::Kind kKinds[] = {Fault::Kind::Bounds, Fault::Kind::Alignment,
                                    Fault::Kind::ReadOnly};
  Fault fault;
  fault.kind = kKinds[found.kl_kind - kernlet_check::kl_bounds];
  fault.access = {found.kl_site, found.kl_block, found.kl_thread,
                  instrumented_.sites.at(found.kl_site).kind};
  fault.address = found.kl_address;
  fault.size = found.kl_bytes;
  if (found.kl_number < regions.state().kl_region_count) {
    fault.memory = regions.memory(found.kl_number);
  } else if (found.kl_number - Origins::kFirstVariable < declared_.size()) {
    fault.memory = memory_of(declared_[found.kl_number - Origins::kFirstVariable], found);
  }
  throw report_fault(fault, plain_, grid, block, [&](unsigned site) {
    std::vector<SourceLine> lines;
    for (const auto& [file, number] : instrumented_.sites[site].lines) {
      if (files_.contains(file))
        add_users_line(lines, plain_.recipe()->source(), files_.at(file), number);
    }
    return lines;
  });
}

}  // namespace kernlet::detail
