#include "check/checked_launch.h"

#include <algorithm>

#include "base/text.h"
#include "check/enabled.h"
#include "check/monitor.h"
#include "check/report.h"
#include "cpu/grid.h"
#include "jit/arguments/conversion.h"

namespace kernlet::detail {
namespace {

bool may_hold_address(const Argument& argument) {
  switch (argument.kind()) {
    case Argument::Kind::Array: {
      const DType dtype = argument.array()->dtype();
      return dtype == DType::Int64 || dtype == DType::Uint64 || dtype == DType::Uint8 ||
             dtype >= DType::Record;
    }
    case Argument::Kind::Number:
      return is_integral(argument.number().dtype()) && !argument.number().fits(DType::Int32);
    case Argument::Kind::Tuple:
      return std::ranges::any_of(argument.items(), may_hold_address);
    default:
      return argument.kind() != Argument::Kind::Null;
  }
}

class CheckedLaunch {
 public:
  CheckedLaunch(const CheckedLibrary& library, const KernletLaunch& launch,
                std::size_t shared_bytes, Arguments arguments, WrittenArguments written)
      : library_(library),
        launch_(launch),
        shared_bytes_(shared_bytes),
        arguments_(arguments),
        written_(written) {
    launch_.hooks = &Monitor::kHooks;
    // Such a launch could not be run again, so it starts in the way that needs no second run.
    is_serial_ = std::ranges::any_of(arguments, [](const Argument& argument) {
      return argument.kind() == Argument::Kind::Unchecked;
    });
  }

  /// False if it must be run again.
  bool run() {
    const AddressSpace space(library_, arguments_, written_, in_place_);
    const std::uint64_t blocks = std::uint64_t{launch_.grid.x} * launch_.grid.y * launch_.grid.z;
    CheckedRun run{.library = library_,
                   .space = space,
                   .threads = launch_.block.x * launch_.block.y * launch_.block.z,
                   .dynamic_shared_bytes = shared_bytes_,
                   .is_serial = is_serial_,
                   .may_have_other_pointers = in_place_ || library_.allocates() ||
                                              !library_.variables().empty() ||
                                              std::ranges::any_of(arguments_, may_hold_address),
                   .released = std::vector<std::atomic<std::uint16_t>>(
                       std::min<std::uint64_t>(blocks, 1 << AccessRecord::kBlockBits))};
    try {
      run_blocks(run);
    } catch (const RunAgain& again) {
      if (run.has_written_other_memory) refuse_aliases();
      in_place_ |= again.how == RunAgain::How::InPlace;
      is_serial_ = true;
      return false;
    } catch (const Fault& fault) {
      space.write_back();
      throw report_fault(fault, library_, launch_);
    } catch (const std::exception&) {
      space.write_back();
      throw;
    }
    space.write_back();
    warn(run);
    return true;
  }

 private:
  void run_blocks(CheckedRun& run) {
    const Arguments arguments = run.space.arguments();
    std::vector<Slot> slots(arguments.size());
    std::vector<void*> parameters;
    parameters.reserve(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      convert(library_.kernel().signature().parameters[i], arguments[i],
              parameters.emplace_back(&slots[i]));
    }
    launch_.parameters = parameters.data();
    run_grid(library_.entry(), launch_, library_.waits(),
             {is_serial_, [&] { return std::make_unique<Monitor>(run); }});
  }

  [[noreturn]] static void refuse_aliases() {
    throw KernelError(
        "checking cannot follow it: it wrote through a Pointer or a stored address, and reaches "
        "one "
        "of its arrays in that way too. Pass that array only as a Pointer, or launch it with "
        "checking off.");
  }

  void warn(const CheckedRun& run) const {
    const std::string& name = library_.kernel().name();
    if (in_place_) {
      warn_unchecked(name,
                     "It reaches one of its arrays through a stored address too, so an overrun "
                     "cannot be told from a use of other memory.");
    } else if (run.has_used_other_memory) {
      warn_unchecked(name,
                     "It uses memory that is in none of its arrays, as through a Pointer or an "
                     "address in a struct. Pass that memory as an array.");
    }
    if (run.has_run_out_of_time) {
      warn_unchecked(name,
                     cat("Races are not looked for after a block's first ", AccessRecord::kLastTime,
                         " barriers and warp functions. Check it on a smaller input."));
    }
  }

  const CheckedLibrary& library_;
  KernletLaunch launch_;
  std::size_t shared_bytes_;
  Arguments arguments_;
  WrittenArguments written_;
  bool in_place_ = false;
  bool is_serial_ = false;
};

}  // namespace

void run_checked(const CheckedLibrary& library, KernletLaunch launch, std::size_t shared_bytes,
                 Arguments arguments, WrittenArguments written) {
  const std::scoped_lock turn(library.turn());
  CheckedLaunch checked(library, launch, shared_bytes, arguments, written);
  while (!checked.run()) {
  }
}

}  // namespace kernlet::detail
