#include "check/report.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "check/source_lines.h"
#include "cpu/block_observer.h"

namespace kernlet::detail {
namespace {

/// The memory that a fault concerns, as the user thinks of it.
struct Subject {
  /// Empty if the address belongs to nothing.
  std::string name;
  /// "x (argument 1)".
  std::string title{};
  std::uintptr_t start = 0;
  std::int64_t item_size = 1;
  /// "has 1024 items".
  std::string extent{};
};

std::string variable_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  const std::string name = text ? text.get() : symbol;
  return name.substr(name.rfind(':') + 1);
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  return a / b - static_cast<int>(a % b < 0);
}

class Report {
 public:
  Report(const Fault& fault, const CheckedLibrary& library, const KernletLaunch& launch)
      : fault_(fault),
        library_(library),
        launch_(launch),
        lines_(lines_of_site(library, fault.access.site)) {}

  KernelError error() const {
    constexpr const char* kKinds[] = {"bounds", "alignment",     "readonly",
                                      "race",   "uninitialized", "division"};
    const SourceLine line = lines_.empty() ? SourceLine{} : lines_.front();
    const KernletIndex block = nth(fault_.access.block, launch_.grid);
    const KernletIndex thread = nth(fault_.access.thread, launch_.block);
    const std::string caller =
        lines_.size() > 1 ? ", called from " + lines_.back().to_string() : "";
    return {cat(library_.kernel().name(), ", ", line.to_string(), caller, ": ", who(fault_.access),
                ' ', what()),
            {kKinds[static_cast<int>(fault_.kind)],
             line.number,
             {block.x, block.y, block.z},
             {thread.x, thread.y, thread.z}}};
  }

 private:
  std::string who(const Fault::Access& access) const {
    return cat("thread ", triple(nth(access.thread, launch_.block)), " of block ",
               triple(nth(access.block, launch_.grid)));
  }

  static const char* verb(const Fault::Access& access) {
    if ((access.kind & (kKernletAtomic | kKernletVolatile)) == kKernletAtomic)
      return "made an atomic access to";
    return (access.kind & kKernletWrite) != 0 ? "wrote" : "read";
  }

  Subject argument(std::size_t position, std::optional<std::size_t> item) const {
    const std::vector<std::string> names = parameter_names(library_.kernel(), lines_);
    const std::string name = cat(names.empty() ? cat("argument_", position + 1) : names[position],
                                 item ? cat('[', *item, ']') : "");
    return {name, cat(name, " (argument ", position + 1, ')')};
  }

  /// Of arrays that overlap, the one that the access is nearest to, and then one of its own kind.
  Subject array(const Region& region) const {
    const std::uintptr_t address = fault_.address - region.range.begin + region.original;
    const bool writes = (fault_.access.kind & kKernletWrite) != 0;
    const ArrayUse& use =
        *std::ranges::min_element(region.group->arrays, {}, [&](const ArrayUse& one) {
          const ByteRange range = byte_range(one.view());
          const std::uintptr_t distance = address < range.begin ? range.begin - address
                                          : address < range.end ? 0
                                                                : address + 1 - range.end;
          return std::pair(distance, one.is_written != writes);
        });
    const ArrayView& view = use.view();
    Subject subject = argument(use.position, use.item);
    subject.start =
        reinterpret_cast<std::uintptr_t>(view.data()) - region.original + region.range.begin;
    subject.item_size = view.item_size();
    subject.extent = "has " + counted(view.count(), "item");
    if (view.contiguous()) return subject;
    subject.name += ".data()";
    subject.extent = cat("has no item there: its shape is ", view.shape_text(),
                         ", and its strides are (", join(view.byte_strides(), ", "), ") bytes");
    return subject;
  }

  /// Only the access tells the size of a variable's items.
  Subject variable(const std::string& symbol, const ByteRange& range, const char* kind) const {
    const std::string name = variable_name(symbol);
    const std::size_t size =
        range.size() % fault_.size == 0 && fault_.kind != Fault::Kind::Alignment ? fault_.size : 1;
    return {name, cat("the ", kind, ' ', name), range.begin, static_cast<std::int64_t>(size),
            "has " + counted(range.size() / size, size > 1 ? "item" : "byte")};
  }

  Subject subject() const {
    if (const CheckedLibrary::ThreadLocal* shared = fault_.shared) {
      Subject found = variable(shared->symbol, fault_.shared_range, "shared array");
      if (shared->is_dynamic)
        found.extent += cat(", from shared_bytes=", fault_.shared_range.size());
      return found;
    }
    const Region* region = fault_.region;
    if (!region) return {};
    if (region->group) return array(*region);
    if (region->symbol) return variable(*region->symbol, region->range, "variable");
    Subject table = argument(region->position, {});
    table.start = region->range.begin;
    table.item_size = sizeof(void*);
    table.extent = "has " + counted(region->range.size() / sizeof(void*), "item");
    return table;
  }

  std::string place(const Subject& subject) const {
    if (subject.name.empty()) return "the address " + hex(fault_.address);
    // A wide access that starts inside an array is named by its first item outside.
    const ByteRange range = fault_.region ? fault_.region->range : fault_.shared_range;
    const bool straddles = fault_.kind == Fault::Kind::Bounds && fault_.address >= range.begin &&
                           fault_.address < range.end && fault_.address + fault_.size > range.end;
    const auto offset =
        static_cast<std::int64_t>((straddles ? range.end : fault_.address) - subject.start);
    return cat(subject.name, '[', floor_divide(offset, subject.item_size), ']');
  }

  std::string race(const std::string& deed, const Fault::Access& earlier) const {
    const std::vector<SourceLine> lines = lines_of_site(library_, earlier.site);
    const char* remedy =
        earlier.block != fault_.access.block
            ? "Give each block its own items, use atomics, or use two launches. To hand a value to "
              "another block, put __threadfence() before the atomic that announces it."
        : earlier.thread / 32 == fault_.access.thread / 32
            ? "Put __syncthreads() or __syncwarp() between the two, or use atomics."
            : "Put __syncthreads() between the two, or use atomics.";
    return cat(deed, ", which races with ",
               (lines.empty() ? SourceLine{} : lines.front()).to_string(), ", where ", who(earlier),
               ' ', verb(earlier), " it.\n", remedy);
  }

  std::string what() const {
    if (fault_.kind == Fault::Kind::Division) return "divided an integer by zero.";
    const Subject found = subject();
    const std::string deed = cat(verb(fault_.access), ' ', place(found));
    if (fault_.earlier) return race(deed, *fault_.earlier);
    switch (fault_.kind) {
      case Fault::Kind::Alignment:
        return cat("used ", place(found), " as a type that must be aligned to ", fault_.size,
                   " bytes, and it is not.");
      case Fault::Kind::ReadOnly:
        return cat(deed, ", but ", found.title, " is const.");
      case Fault::Kind::Uninitialized:
        return cat(deed, ", but no thread of its block has written that part of ", found.title,
                   '.');
      default:
        return found.name.empty() ? cat(deed, ", which is in none of its arrays.")
                                  : cat(deed, ", but ", found.title, ' ', found.extent, '.');
    }
  }

  const Fault& fault_;
  const CheckedLibrary& library_;
  const KernletLaunch& launch_;
  std::vector<SourceLine> lines_;
};

}  // namespace

KernelError report_fault(const Fault& fault, const CheckedLibrary& library,
                         const KernletLaunch& launch) {
  return Report(fault, library, launch).error();
}

}  // namespace kernlet::detail
