#include "jit/arguments/array_groups.h"

#include <algorithm>
#include <tuple>

namespace kernlet::detail {
namespace {

ArrayView moved_by(const ArrayView& array, std::uintptr_t distance) {
  auto* data = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(array.data()) + distance);
  // Only a pointer takes more axes than a view keeps, and then the array is contiguous.
  const bool is_flat = array.rank() > ArrayView::kMaxRank;
  const std::int64_t count = array.count();
  ArrayView view;
  view.assign(data, array.dtype(), array.item_size(), array.device(), is_flat ? 1 : array.rank(),
              is_flat ? &count : array.shape().data(),
              is_flat ? nullptr : array.byte_strides().data(), 1);
  view.set_field_dtype(array.field_dtype());
  view.set_read_only(array.read_only());
  view.set_stream(array.stream(), array.stream_role());
  return view;
}

}  // namespace

std::vector<ArrayGroup> group_arrays(Arguments arguments, WrittenArguments written,
                                     bool with_pointers) {
  std::vector<ArrayUse> uses;
  for_each_array(arguments, [&](std::size_t i, const Argument& one) {
    const bool is_pointer = one.kind() == Argument::Kind::Unchecked;
    if (one.kind() != Argument::Kind::Array && !(is_pointer && with_pointers)) return;
    std::optional<std::size_t> item;
    if (&one != &arguments[i]) item = &one - arguments[i].items().data();
    uses.push_back({&one, i, item, std::ranges::count(written, i) > 0});
  });
  std::ranges::sort(uses, {}, [](const ArrayUse& use) {
    return std::tuple(byte_range(use.view()).begin, use.position, use.item);
  });
  std::vector<ArrayGroup> groups;
  for (const ArrayUse& use : uses) {
    const ByteRange range = byte_range(use.view());
    if (groups.empty() || range.begin >= groups.back().range.end)
      groups.push_back({range, {}, false});
    ArrayGroup& group = groups.back();
    group.range.end = std::max(group.range.end, range.end);
    group.arrays.push_back(use);
    group.is_written |= use.is_written;
  }
  return groups;
}

MovedArguments::MovedArguments(Arguments arguments, std::span<const ArrayGroup> groups,
                               std::span<const std::uintptr_t> starts)
    : arguments_(arguments.begin(), arguments.end()), items_(arguments.size()) {
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ArrayUse& use : groups[i].arrays) {
      std::vector<Argument>& items = items_[use.position];
      const Argument& list = arguments[use.position];
      if (use.item && items.empty()) {
        items.assign(list.items().begin(), list.items().end());
        arguments_[use.position] = Argument::tuple(items, list.origin());
      }
      const ArrayView& view =
          views_.emplace_back(moved_by(use.view(), starts[i] - groups[i].range.begin));
      (use.item ? items[*use.item] : arguments_[use.position]) =
          use.argument->kind() == Argument::Kind::Array ? Argument(view, use.argument->origin())
                                                        : Argument(Pointer(view));
    }
  }
}

}  // namespace kernlet::detail
