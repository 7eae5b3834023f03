#pragma once

#include <string>

#include "launch/dispatcher.h"

// A list of arrays goes to a kernel as the address of a table of their addresses.
namespace kernlet::detail {

/// Makes the tables for a bound call that has such lists, and launches it. On a GPU they live in
/// the launch's stream order, or as long as the graph or sequence that holds the launch.
[[gnu::noinline]] void launch_with_tables(const Variant& variant, LaunchConfig config,
                                          const Binding& call, LaunchRecorder* recorder);

/// Builds the kernel that writes tables, if a launch of this one may need it.
void compile_table_writer(const CompiledKernel& kernel);

}  // namespace kernlet::detail
