#include "sequence/assignments.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/inline_vector.h"
#include "base/once_map.h"
#include "base/overlap.h"
#include "base/text.h"
#include "compile/signature/type_names.h"
#include "jit/arguments/conversion.h"
#include "kernlet/base/error.h"
#include "kernlet/detail/assign.cuh"
#include "launch/call_tracer.h"
#include "launch/launch_context.h"

namespace kernlet::detail {
namespace {

constexpr const char* kAssignSource = "#include <kernlet/detail/assign.cuh>";
constexpr int kAssignThreads = 256;
constexpr std::int64_t kMostAssignBlocks = 1 << 16;

struct WalkedAxis {
  std::int64_t size, to_stride, from_stride;
};
/// From the innermost.
using WalkedAxes = InlineVector<WalkedAxis, Walk::kMostAxes>;

/// The target's axes in the order of its memory, with those merged that can be.
WalkedAxes axes_of(const ArrayView& to, const ArrayView* from, WalkedAxis within_item) {
  WalkedAxes all;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int theirs = from ? axis + from->rank() - to.rank() : -1;
    const bool moves = theirs >= 0 && from->shape()[theirs] > 1;
    if (to.shape()[axis] <= 1) continue;
    const std::int64_t stride = to.byte_strides()[axis];
    const auto place = std::ranges::find_if(
        all, [&](const WalkedAxis& other) { return std::abs(other.to_stride) > std::abs(stride); });
    all.push_back({to.shape()[axis], stride, moves ? from->byte_strides()[theirs] : 0});
    std::rotate(place, all.end() - 1, all.end());
  }
  WalkedAxes merged;
  merged.push_back(within_item);
  for (const WalkedAxis& axis : all) {
    WalkedAxis& last = *(merged.end() - 1);
    if (last.size == 1) {
      last = axis;
    } else if (axis.to_stride == last.size * last.to_stride &&
               axis.from_stride == last.size * last.from_stride) {
      last.size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

Walk walk_of(const WalkedAxes& axes) {
  Walk walk{.sizes = {}, .to_strides = {}, .from_strides = {}, .count = 1, .rank = 0};
  for (const WalkedAxis& axis : axes) {
    walk.sizes[walk.rank] = axis.size;
    walk.to_strides[walk.rank] = axis.to_stride;
    walk.from_strides[walk.rank++] = axis.from_stride;
    walk.count *= axis.size;
  }
  return walk;
}

std::int64_t blocks_for(const Walk& walk) {
  return std::min<std::int64_t>(cdiv(walk.count, kAssignThreads), kMostAssignBlocks);
}

/// With no `from`, it writes the pattern.
void assign_bytes(const ArrayView& to, const ArrayView* from, const Pattern& pattern,
                  const LaunchContext& context) {
  static const auto& kernel = *new Kernel(kAssignSource, "kernlet::detail::assign");
  // The first axis is a run of bytes. A pattern's source never advances, so that runs can merge.
  WalkedAxes axes = axes_of(to, from, {to.item_size(), 1, from ? 1 : 0});
  WalkedAxis& run = *axes.begin();
  const bool is_run = run.to_stride == 1 && run.from_stride == (from ? 1 : 0);
  std::uint64_t bits = 16 | reinterpret_cast<std::uintptr_t>(to.data()) | (is_run ? run.size : 1) |
                       reinterpret_cast<std::uintptr_t>(from ? from->data() : nullptr);
  for (const WalkedAxis& axis : std::span(axes).subspan(1))
    bits |= axis.to_stride | axis.from_stride;
  const int word = 1 << std::countr_zero(bits);
  run = {run.size / word, run.to_stride * word, run.from_stride * word};
  // A word that is only a part of an item must come from the same part of the pattern.
  if (!from && std::cmp_less(word, size_of(to.dtype()))) {
    axes = axes_of(to, nullptr, {to.item_size() / word, word, word});
  }
  const Walk walk = walk_of(axes);
  context.launch(kernel, blocks_for(walk), kAssignThreads,
                 {Pointer(to.data()), Pointer(from ? from->data() : nullptr),
                  Argument::by_value(walk), Argument::by_value(pattern), word});
}

void convert_items(const ArrayView& to, const ArrayView& from, const LaunchContext& context) {
  static auto& kernels = *new OnceMap<std::pair<DType, DType>, Kernel>;
  const Kernel& kernel = kernels.get({to.dtype(), from.dtype()}, [&] {
    const auto is_half = [](DType t) { return t == DType::Float16 || t == DType::BFloat16; };
    const DType first =
        is_half(to.dtype()) || is_half(from.dtype()) ? DType::Float32 : from.dtype();
    const bool is_narrow =
        is_integral(to.dtype()) && to.dtype() != DType::Bool && to.item_size() < 4;
    return Kernel(kAssignSource, cat("kernlet::detail::convert<", cpp_type(to.dtype()), ", ",
                                     cpp_type(is_narrow ? DType::Int64 : first), ", ",
                                     cpp_type(first), ", ", cpp_type(from.dtype()), '>'));
  });
  const Walk walk = walk_of(axes_of(to, &from, {1, 0, 0}));
  context.launch(kernel, blocks_for(walk), kAssignThreads,
                 {Pointer(to.data()), Pointer(from.data()), Argument::by_value(walk)});
}

const ArrayView& writable_target(std::string_view name, const Argument& target) {
  if (target.kind() != Argument::Kind::Array)
    throw ArgumentTypeError(cat(name, ": expected an array, got ", target.describe(), '.'));
  if (target.array()->read_only() || target.array()->dtype() == DType::Other ||
      overlaps_itself(*target.array())) {
    throw ArgumentValueError(cat(name, ": cannot write to ", target.describe(),
                                 ". Pass a writable array of numbers or structs, whose items do "
                                 "not share memory."));
  }
  return *target.array();
}

bool is_aligned(const ArrayView& array) {
  std::uint64_t bits = reinterpret_cast<std::uintptr_t>(array.data());
  for (const std::int64_t stride : array.byte_strides()) bits |= stride;
  return bits % array.item_size() == 0;
}

void require_copyable(const ArrayView& to, const Argument& target, const Argument& source) {
  const auto fault = [&](const char* why) {
    return cat("copy_: cannot copy ", source.describe(), " to ", target.describe(), ".\n", why);
  };
  if (source.kind() != Argument::Kind::Array)
    throw ArgumentTypeError(fault("Pass an array, or use fill_ for a number."));
  const ArrayView& from = *source.array();
  const bool is_same = from.dtype() == to.dtype() && from.item_size() == to.item_size() &&
                       from.field_dtype() == to.field_dtype();
  if (!is_same && (std::max(from.dtype(), to.dtype()) > DType::Float64 || !is_aligned(from) ||
                   !is_aligned(to))) {
    throw ArgumentTypeError(
        fault("Only aligned arrays of bool, integers and floats of 16 bits or "
              "more are converted. Give both one dtype."));
  }
  for (int axis = 0; axis < from.rank(); ++axis) {
    const int ours = axis + to.rank() - from.rank();
    if (from.shape()[axis] != 1 && (ours < 0 || from.shape()[axis] != to.shape()[ours]))
      throw ArgumentValueError(fault("Give the source a shape that broadcasts to the target's."));
  }
  if (may_overlap(to, from) && !is_same_view(to, from))
    throw ArgumentValueError(fault("They overlap. Copy through a third array."));
}

Pattern pattern_of(const ArrayView& to, const Argument& value) {
  const Parameter item{.size = to.item_size(),
                       .element = element_named(std::string(cpp_type(to.dtype()))),
                       .type = std::string(name_of(to.dtype()))};
  if (!is_number(to.dtype()))
    throw ArgumentTypeError(cat("fill_: an array of ", item.type, " takes no number. Use zero_."));
  Slot slot;
  void* bytes = &slot;
  if (const Mismatch mismatch = convert(item, value, bytes); mismatch != Mismatch::None)
    refuse_argument("fill_", item, value, mismatch);
  Pattern pattern{};
  for (std::size_t at = 0; at < sizeof pattern; at += item.size)
    std::memcpy(reinterpret_cast<char*>(&pattern) + at, bytes, item.size);
  return pattern;
}

/// `arguments` are the target, and for all but zero_ the value or the source.
WrittenArguments assign(std::string_view name, const LaunchConfig& config, Arguments arguments,
                        LaunchRecorder* recorder) {
  static constexpr std::uint32_t kWritten[] = {0};
  const ArrayView& to = writable_target(name, arguments[0]);
  const ArrayView* from = arguments.back().array();
  const bool copies = name == "copy_" || (name == "fill_" && from && from->rank() == 0);
  if (copies) require_copyable(to, arguments[0], arguments[1]);
  const Pattern pattern = name == "fill_" && !copies ? pattern_of(to, arguments[1]) : Pattern{};
  const LaunchContext context(name, arguments, config.stream, recorder, config.device);
  if (to.count() == 0) return kWritten;
  if (copies && from->dtype() != to.dtype()) {
    convert_items(to, *from, context);
  } else {
    assign_bytes(to, copies ? from : nullptr, pattern, context);
  }
  context.finish();
  return kWritten;
}

void trace_assignment(const char* name, std::initializer_list<Argument> arguments) {
  CallTracer* tracer = TracingScope::current();
  if (!tracer) {
    throw ArgumentValueError(
        cat(name, ": the placeholder's sequence is not being traced. Use it inside the function."));
  }
  tracer->trace(name, {}, {arguments.begin(), arguments.size()}, std::bind_front(assign, name));
}

}  // namespace

void trace_zero(const Argument& target) { trace_assignment("zero_", {target}); }

void trace_fill(const Argument& target, const Argument& value) {
  trace_assignment("fill_", {target, value});
}

void trace_copy(const Argument& target, const Argument& source) {
  trace_assignment("copy_", {target, source});
}

}  // namespace kernlet::detail
