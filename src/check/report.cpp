#include "check/report.h"

#include <algorithm>

#include "base/text.h"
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

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  return a / b - static_cast<int>(a % b < 0);
}

class Report {
 public:
  Report(const Fault& fault, const CompiledKernel& kernel, KernletIndex grid, KernletIndex block,
         const LinesOfSite& lines_of_site)
      : fault_(fault),
        kernel_(kernel),
        grid_(grid),
        block_(block),
        lines_of_site_(lines_of_site),
        lines_(lines_of_site(fault.access.site)) {}

  KernelError error() const {
    constexpr const char* kKinds[] = {"bounds", "alignment",     "readonly",
                                      "race",   "uninitialized", "division"};
    const SourceLine line = lines_.empty() ? SourceLine{} : lines_.front();
    const KernletIndex block = nth(fault_.access.block, grid_);
    const KernletIndex thread = nth(fault_.access.thread, block_);
    const std::string caller =
        lines_.size() > 1 ? ", called from " + lines_.back().to_string() : "";
    return {
        cat(kernel_.name(), ", ", line.to_string(), caller, ": ", who(fault_.access), ' ', what()),
        {kKinds[static_cast<int>(fault_.kind)],
         line.number,
         {block.x, block.y, block.z},
         {thread.x, thread.y, thread.z}}};
  }

 private:
  std::string who(const Fault::Access& access) const {
    return cat("thread ", triple(nth(access.thread, block_)), " of block ",
               triple(nth(access.block, grid_)));
  }

  static const char* verb(const Fault::Access& access) {
    if ((access.kind & (kKernletAtomic | kKernletVolatile)) == kKernletAtomic)
      return "made an atomic access to";
    return (access.kind & kKernletWrite) != 0 ? "wrote" : "read";
  }

  Subject argument(std::size_t position, std::optional<std::size_t> item) const {
    const std::vector<std::string> names = parameter_names(kernel_, lines_);
    const std::string name = cat(names.empty() ? cat("argument_", position + 1) : names[position],
                                 item ? cat('[', *item, ']') : "");
    return {name, cat(name, " (argument ", position + 1, ')')};
  }

  /// Of arrays that overlap, the one that the access is nearest to, and then one of its own kind.
  Subject array(const Fault::Memory& memory) const {
    const std::uintptr_t address = fault_.address - memory.range.begin + memory.group.range.begin;
    const bool writes = (fault_.access.kind & kKernletWrite) != 0;
    const ArrayUse& use =
        *std::ranges::min_element(memory.group.arrays, {}, [&](const ArrayUse& one) {
          const ByteRange range = byte_range(one.view());
          const std::uintptr_t distance = address < range.begin ? range.begin - address
                                          : address < range.end ? 0
                                                                : address + 1 - range.end;
          return std::pair(distance, one.is_written != writes);
        });
    const ArrayView& view = use.view();
    Subject subject = argument(use.position, use.item);
    subject.start = reinterpret_cast<std::uintptr_t>(view.data()) - memory.group.range.begin +
                    memory.range.begin;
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
    using Kind = Fault::Memory::Kind;
    const Fault::Memory& memory = fault_.memory;
    Subject found;
    switch (memory.kind) {
      case Kind::Unknown:
        break;
      case Kind::Arrays:
        return array(memory);
      case Kind::Table:
        found = argument(memory.position, {});
        found.start = memory.range.begin;
        found.item_size = sizeof(void*);
        found.extent = "has " + counted(memory.range.size() / sizeof(void*), "item");
        break;
      case Kind::Variable:
        return variable(memory.symbol, memory.range, "variable");
      case Kind::Shared:
      case Kind::DynamicShared:
        found = variable(memory.symbol, memory.range, "shared array");
        if (memory.kind == Kind::DynamicShared)
          found.extent += cat(", from shared_bytes=", memory.range.size());
        break;
      case Kind::Stack:
        return variable("frame", memory.range, "function's stack");
    }
    return found;
  }

  std::string place(const Subject& subject) const {
    if (subject.name.empty()) return "the address " + hex(fault_.address);
    // A wide access that starts inside an array is named by its first item outside.
    const ByteRange range = fault_.memory.range;
    const bool straddles = fault_.kind == Fault::Kind::Bounds && fault_.address >= range.begin &&
                           fault_.address < range.end && fault_.address + fault_.size > range.end;
    const auto offset =
        static_cast<std::int64_t>((straddles ? range.end : fault_.address) - subject.start);
    return cat(subject.name, '[', floor_divide(offset, subject.item_size), ']');
  }

  std::string race(const std::string& deed, const Fault::Access& earlier) const {
    const std::vector<SourceLine> lines = lines_of_site_(earlier.site);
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
    if (!fault_.bad_index.empty()) return cat("indexed ", fault_.bad_index, '.');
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
  const CompiledKernel& kernel_;
  KernletIndex grid_, block_;
  const LinesOfSite& lines_of_site_;
  std::vector<SourceLine> lines_;
};

}  // namespace

KernelError report_fault(const Fault& fault, const CompiledKernel& kernel, KernletIndex grid,
                         KernletIndex block, const LinesOfSite& lines_of_site) {
  return Report(fault, kernel, grid, block, lines_of_site).error();
}

}  // namespace kernlet::detail
