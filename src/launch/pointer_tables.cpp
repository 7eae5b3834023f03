#include "launch/pointer_tables.h"

#include <algorithm>
#include <cstring>

#include "kernlet/detail/pointer_table.cuh"
#include "launch/gpu_executable.h"
#include "launch/launch_context.h"

namespace kernlet::detail {
namespace {

const Kernel& table_writer() {
  static const auto& kernel = *new Kernel("#include <kernlet/detail/pointer_table.cuh>",
                                          "kernlet::detail::write_pointer_table");
  return kernel;
}

/// All the call's tables, one after another.
class PointerTables {
 public:
  PointerTables(const Signature& signature, const Binding& call) {
    for (std::size_t i = 0; i < call.arguments().size(); ++i) {
      const Argument& list = call.arguments()[i];
      if (!is_table(signature.parameters[i], list) || list.items().empty()) continue;
      starts_.emplace_back(call.parameters()[i], pointers_.size());
      for (const Argument& item : list.items())
        std::memcpy(static_cast<void*>(&pointers_.emplace_back()), item.stored_pointer(),
                    sizeof(void*));
    }
  }

  std::span<const void*> pointers() { return pointers_; }

  /// Gives the call's parameters their addresses, for tables that are at `memory`.
  void place_at(const void** memory) const {
    for (const auto& [parameter, start] : starts_) {
      const void** table = memory + start;
      std::memcpy(parameter, static_cast<const void*>(&table), sizeof table);
    }
  }

 private:
  std::vector<const void*> pointers_;
  std::vector<std::pair<void*, std::size_t>> starts_;
};

}  // namespace

void launch_with_tables(const Variant& variant, LaunchConfig config, const Binding& call,
                        LaunchRecorder* recorder) {
  PointerTables tables(variant.compiled->signature(), call);
  const std::span<const void*> pointers = tables.pointers();
  if (variant.device.is_host() || pointers.empty()) {
    tables.place_at(pointers.data());
    variant.executable->run(config, call, recorder);
    return;
  }

  LaunchRecorder only_checks;
  variant.executable->run(config, call, &only_checks);
  if (config.grid.count() == 0) return;
  const LaunchContext context(variant.compiled->name(), call.arguments(), config.stream, recorder,
                              variant.device);
  const std::shared_ptr<void> memory = context.small_workspace(pointers.size_bytes());
  auto* const table = static_cast<const void**>(memory.get());
  for (std::size_t done = 0; done < pointers.size(); done += PointerBatch::kMost) {
    const std::size_t count = std::min<std::size_t>(pointers.size() - done, PointerBatch::kMost);
    PointerBatch batch{};
    std::ranges::copy(pointers.subspan(done, count), batch.items);
    context.launch(table_writer(), 1, static_cast<int>(count),
                   {Pointer(static_cast<void*>(table + done)), Argument::by_value(batch)});
  }
  tables.place_at(table);
  // A kernel that started early could read its table before it is written.
  config.programmatic = false;
  context.launch(static_cast<const GpuExecutable&>(*variant.executable), config, call.parameters(),
                 false);
  context.finish();
}

void compile_table_writer(const CompiledKernel& kernel) {
  const auto takes_table = [](const Parameter& parameter) {
    return parameter.table_entry != nullptr;
  };
  if (kernel.arch() != kHostArch && std::ranges::any_of(kernel.signature().parameters, takes_table))
    table_writer().compile({}, kernel.arch());
}

}  // namespace kernlet::detail
