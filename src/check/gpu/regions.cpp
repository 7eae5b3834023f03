#include "check/gpu/regions.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "check/gpu/checked_module.h"
#include "jit/arguments/conversion.h"

namespace kernlet::detail {

using kernlet_check::kl_most_regions;

Regions::Regions(const Signature& signature, Arguments arguments, WrittenArguments written,
                 std::byte* state)
    : arguments_(arguments.begin(), arguments.end()), memories_(arguments.size() + 1) {
  std::size_t count = memories_.size();
  for (std::size_t i = 0; i < arguments.size(); ++i)
    count += is_table(signature.parameters[i], arguments[i]) ? arguments[i].items().size() : 0;
  if (count > kl_most_regions) {
    throw Uncheckable(cat("Checking on a GPU takes up to ", kl_most_regions - 1,
                          " arguments and arrays in lists. Check it with shorter lists."));
  }
  state_->kl_region_count = static_cast<unsigned>(count);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_written = std::ranges::find(written, i) != written.end();
    if (!is_table(signature.parameters[i], arguments[i])) {
      describe(i + 1, {&arguments[i], i, std::nullopt, is_written});
      continue;
    }
    const Arguments items = arguments[i].items();
    const std::size_t first = memories_.size();
    std::byte* table =
        state + offsetof(kernlet_check::KlState, kl_pointers) + first * sizeof(void*);
    const auto begin = reinterpret_cast<std::uintptr_t>(table);
    const std::size_t bytes = items.size() * sizeof(void*);
    state_->kl_regions[i + 1] = {begin, bytes, signature.parameters[i].is_const ? 0 : bytes, first};
    memories_[i + 1] = {
        .kind = Fault::Memory::Kind::Table, .range = {begin, begin + bytes}, .position = i};
    arguments_[i] = Pointer(items.empty() ? nullptr : table);
    memories_.resize(first + items.size());
    for (std::size_t item = 0; item < items.size(); ++item) {
      std::memcpy(&state_->kl_pointers[first + item], items[item].stored_pointer(), sizeof(void*));
      describe(first + item, {&items[item], i, item, is_written});
    }
  }
}

void Regions::describe(std::size_t number, const ArrayUse& use) {
  kernlet_check::KlRegion& region = state_->kl_regions[number];
  if (use.argument->kind() == Argument::Kind::Unchecked) {
    // Everything but the first pages, which a null pointer reaches.
    region = {1ULL << 16, 1ULL << 62, 1ULL << 62, 0};
  } else if (use.argument->kind() == Argument::Kind::Array) {
    const ByteRange range = byte_range(use.view());
    region = {range.begin, range.size(), use.is_written ? range.size() : 0, 0};
    memories_[number] = {Fault::Memory::Kind::Arrays, range, {range, {use}, use.is_written}};
  }
}

}  // namespace kernlet::detail
