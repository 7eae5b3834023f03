#include "check/gpu/instrument.h"

#include <algorithm>
#include <cstddef>

#include "base/text.h"
#include "check/gpu/origins.h"
#include "kernlet/detail/checking.cuh"
#include "kernlet/detail/host_abi.h"

namespace kernlet::detail {
namespace {

using kernlet_check::KlRegion;

constexpr std::string_view kJudge = "kernlet_check_access";
constexpr std::size_t kRegionsOffset = offsetof(kernlet_check::KlState, kl_regions);
/// A thread goes on after a fault, since others may wait for it. After this many, it is taken to be
/// in a loop that the skipped access would have ended.
constexpr int kMostFaults = 1024;

struct Access {
  PtxAddress address;
  /// Empty for a generic address.
  std::string space;
  /// An operand.
  std::string bytes;
  std::size_t alignment;
  /// KernletAccess's bits.
  unsigned kind;
};

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// cp.async may be told to read fewer bytes than it writes, and then reads none for 0.
std::vector<Access> accesses_of_copy(const PtxInstruction& copy) {
  const std::vector<std::string>& x = copy.operands;
  const auto bytes = static_cast<std::size_t>(leading_int(x[2]));
  const std::string& read = x.size() > (copy.has("L2::cache_hint") ? 4 : 3) ? x[3] : x[2];
  const auto bits = copy.register_bits.find(read);
  if (bits != copy.register_bits.end() && bits->second != 32) return {};
  return {{PtxAddress(x[0]), "shared", x[2], bytes, kKernletWrite},
          {PtxAddress(x[1]), "global", read, bytes, kKernletRead}};
}

/// Nothing if it has none that can be checked.
std::vector<Access> accesses_of(const PtxInstruction& instruction) {
  const std::string& name = instruction.opcode.front();
  if (name == "cp" && (instruction.has("ca") || instruction.has("cg")))
    return accesses_of_copy(instruction);
  if (!is_any_of(name, {"ld", "ldu", "st", "atom", "red"}) || instruction.has("async") ||
      instruction.has("bulk") || instruction.has("shared::cluster"))
    return {};
  std::string space;
  std::size_t item = 0;
  std::size_t lanes = 1;
  for (const std::string& modifier : instruction.opcode) {
    if (is_any_of(modifier, {"global", "const", "local", "shared", "shared::cta"}))
      space = modifier.substr(0, modifier.find(':'));
    if (is_any_of(modifier, {"v2", "v4", "v8"})) lanes = modifier[1] - '0';
    item = std::max(item, ptx_type_bytes(modifier));
  }
  const unsigned kind = name[0] == 'l' ? kKernletRead
                        : name == "st" ? kKernletWrite
                                       : kKernletWrite | kKernletAtomic;
  const PtxAddress address(instruction.operands[name == "st" || name == "red" ? 0 : 1]);
  return {{address, space, cat(instruction.used_bytes.value_or(item * lanes)), item * lanes, kind}};
}

bool may_fault(const PtxInstruction& instruction) {
  const auto is_address = [](const std::string& operand) { return operand.starts_with('['); };
  const auto is_parameter = [](const std::string& modifier) {
    return modifier.starts_with("param");
  };
  return std::ranges::any_of(instruction.operands, is_address) &&
         std::ranges::none_of(instruction.opcode, is_parameter) &&
         !is_any_of(instruction.opcode.front(),
                    {"prefetch", "prefetchu", "fence", "mbarrier", "createpolicy"});
}

/// A function's name, or a register.
const std::string& callee_of(const PtxInstruction& call) {
  return call.operands[call.operands.front().starts_with('(') ? 1 : 0];
}

class FunctionWriter {
 public:
  FunctionWriter(const PtxModule& module, const PtxFunction& function, const Signature& signature,
                 InstrumentedPtx& out)
      : module_(module), function_(function), origins_(module, function, signature), out_(out) {}

  /// Writes its body from the opening brace to its last instruction, and gives that place.
  std::size_t write() {
    line("{\n.reg .b64 %kl_address, %kl_begin, %kl_size, %kl_at, %kl_wide, %kl_region");
    line(".reg .b32 %kl_origin, %kl_word, %kl_faults");
    line(".reg .pred %kl_is");
    out_.text += origins_.declarations();
    line("mov.b32 %kl_faults, 0");
    std::size_t copied = function_.body + 1;
    for (const PtxInstruction& instruction : function_.instructions) {
      out_.text.append(module_.text(), copied, instruction.begin - copied);
      write(instruction);
      copied = instruction.end;
    }
    return copied;
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    out_.text += cat(parts..., ";\n");
  }

  void write(const PtxInstruction& instruction) {
    std::vector<Access> accesses =
        may_fault(instruction) ? accesses_of(instruction) : std::vector<Access>{};
    if (accesses.empty() && may_fault(instruction))
      out_.unchecked.insert(instruction.opcode.front());
    // CUDA's math functions take pointers into their callers' frames.
    std::erase_if(accesses, [&](const Access& access) {
      return access.space == "local" && origins_.possible(access.address.base).empty();
    });
    const std::string done = cat("$kl_done_", out_.sites.size());
    if (const std::string& guard = instruction.guard; !accesses.empty() && !guard.empty())
      line('@', guard.starts_with('!') ? guard.substr(1) : '!' + guard, " bra ", done);
    if (instruction.opcode.front() == "call" &&
        instruction.register_bits.contains(callee_of(instruction))) {
      // A skipped load may have left the function's address 0.
      line("setp.ne.s32 %kl_is, %kl_faults, 0");
      line("@%kl_is exit");
    }
    out_.stores_address_of_variable |= stores_address_of_variable(instruction);
    for (const Access& access : accesses) check(instruction, access, done);
    out_.text.append(module_.text(), instruction.begin, instruction.end - instruction.begin) +=
        '\n';
    if (!accesses.empty()) out_.text += done + ":\n";
    if (!accesses.empty() && origins_.may_load_list_item(instruction)) {
      take_origin_from_table(instruction);
    } else {
      out_.text += origins_.update(instruction);
    }
  }

  bool stores_address_of_variable(const PtxInstruction& instruction) const {
    if (!is_any_of(instruction.opcode.front(), {"st", "atom"}) || instruction.has("param") ||
        instruction.has("local") || instruction.has("shared"))
      return false;
    const auto is_lasting = [&](unsigned number) {
      return number >= Origins::kFirstVariable &&
             is_any_of(variable(number).space, {"global", "const"});
    };
    return std::ranges::any_of(instruction.register_bits, [&](const auto& named) {
      return instruction.is_in_last_operand(named.first) &&
             std::ranges::any_of(origins_.possible(named.first), is_lasting);
    });
  }

  void check(const PtxInstruction& instruction, const Access& access, const std::string& done) {
    const std::string sound = cat("$kl_sound_", out_.sites.size());
    line("mov.b32 %kl_origin, ", origins_.of(access.address.base));
    find_address(instruction, access);
    find_bounds(access);
    line("sub.s64 %kl_at, %kl_address, %kl_begin");
    line("setp.lt.u64 %kl_is, %kl_at, %kl_size");
    line("mov.b32 %kl_word, ", access.bytes);
    line("mad.wide.u32 %kl_wide, %kl_word, 1, %kl_at");
    line("setp.le.and.u64 %kl_is, %kl_wide, %kl_size, %kl_is");
    line("and.b64 %kl_wide, %kl_address, ", access.alignment - 1);
    line("setp.eq.and.u64 %kl_is, %kl_wide, 0, %kl_is");
    line("@%kl_is bra ", sound);
    call_judge(access);
    line("setp.ne.u32 %kl_is, %kl_word, 0");
    line("@%kl_is bra ", sound);
    for (const std::string& result : instruction.results()) {
      if (const int bits = instruction.register_bits.at(result); bits >= 16 && bits <= 64)
        line("mov.b", bits, ' ', result, ", 0");
    }
    line("add.s32 %kl_faults, %kl_faults, 1");
    line("setp.lt.s32 %kl_is, %kl_faults, ", kMostFaults);
    line("@%kl_is bra ", done);
    line("exit");
    out_.text += sound + ":\n";
    out_.sites.push_back({instruction.lines, access.kind});
  }

  // Addresses in shared, constant and local memory have 32 bits, whatever register holds them.
  void find_address(const PtxInstruction& instruction, const Access& access) {
    const std::string& base = access.address.base;
    const std::set<unsigned> numbers = origins_.possible(base);
    if (const auto bits = instruction.register_bits.find(base);
        bits != instruction.register_bits.end()) {
      line(bits->second == 64 ? "mov.b64" : "cvt.u64.u32", " %kl_address, ", base);
    } else if (!numbers.empty()) {
      line(address_of(variable(*numbers.begin()), access, "%kl_address"));
    } else {
      line("mov.u64 %kl_address, ", base);
    }
    line("add.s64 %kl_address, %kl_address, ", access.address.offset);
    if (!is_wide(access)) line("and.b64 %kl_address, %kl_address, 0xffffffff");
  }

  void find_bounds(const Access& access) {
    const std::set<unsigned> numbers = origins_.possible(access.address.base);
    if (is_wide(access) && !numbers.empty() && *numbers.begin() < Origins::kFirstVariable) {
      line("and.b32 %kl_word, %kl_origin, 0xffff");
      line("min.u32 %kl_word, %kl_word, ", kernlet_check::kl_most_regions);
      line("mov.u64 %kl_region, kernlet_check_state");
      line("mad.wide.u32 %kl_region, %kl_word, ", sizeof(KlRegion), ", %kl_region");
      load_field("%kl_begin", offsetof(KlRegion, kl_begin));
      load_field("%kl_size", (access.kind & kKernletWrite) != 0 ? offsetof(KlRegion, kl_writable)
                                                                : offsetof(KlRegion, kl_readable));
    } else {
      line("mov.b64 %kl_begin, 0");
      line("mov.b64 %kl_size, 0");
    }
    for (auto number = numbers.lower_bound(Origins::kFirstVariable); number != numbers.end();
         ++number) {
      const PtxVariable& found = variable(*number);
      if (!access.space.empty() && access.space != found.space) continue;
      line("setp.eq.u32 %kl_is, %kl_origin, ", KERNLET_ORIGIN(*number));
      line("@%kl_is ", address_of(found, access, "%kl_begin"));
      if (found.size == 0) line("mov.u32 %kl_word, %dynamic_smem_size");
      line("@%kl_is ", found.size == 0 ? "cvt.u64.u32 %kl_size, %kl_word"
                                       : cat("mov.b64 %kl_size, ", found.size));
    }
    if (!is_wide(access)) line("and.b64 %kl_begin, %kl_begin, 0xffffffff");
  }

  /// It takes the access's size in %kl_word, and leaves its answer there.
  void call_judge(const Access& access) {
    unsigned flags = static_cast<unsigned>(access.alignment) * kernlet_check::kl_alignment_unit;
    if ((access.kind & kKernletWrite) != 0) flags |= kernlet_check::kl_writes;
    if (access.space == "global") flags |= kernlet_check::kl_is_global;
    if (access.space.empty()) flags |= kernlet_check::kl_is_generic;
    const std::string values[] = {"%kl_address",         "%kl_begin", "%kl_size",
                                  "%kl_origin",          "%kl_word",  cat(flags),
                                  cat(out_.sites.size())};
    std::vector<std::string> names;
    line("{\n.param .b32 kl_answer");
    for (const std::string& value : values) {
      const char* type = names.size() < 3 ? ".b64 " : ".b32 ";
      line(".param ", type, names.emplace_back(cat("kl_argument_", names.size())));
      line("st.param", type, '[', names.back(), "], ", value);
    }
    line("call (kl_answer), ", kJudge, ", (", join(names, ", "), ')');
    line("ld.param.b32 %kl_word, [kl_answer]");
    out_.text += "}\n";
  }

  /// After a checked load, whose region and offset are still in their registers.
  void take_origin_from_table(const PtxInstruction& load) {
    const std::string guard = load.guard.empty() ? "" : cat('@', load.guard, ' ');
    load_field("%kl_wide", offsetof(KlRegion, kl_first_item), guard);
    line("setp.ne.u64 %kl_is, %kl_wide, 0");
    if (!guard.empty()) line("setp.ne.and.u64 %kl_is, %kl_wide, 0, ", load.guard);
    line("setp.lt.and.u64 %kl_is, %kl_at, %kl_size, %kl_is");
    line("shr.u64 %kl_at, %kl_at, 3");
    line("add.s64 %kl_wide, %kl_wide, %kl_at");
    line("cvt.u32.u64 %kl_word, %kl_wide");
    // The kernel may have stored another pointer there.
    line("mov.u64 %kl_region, kernlet_check_state");
    line("mad.wide.u32 %kl_region, %kl_word, ", sizeof(KlRegion), ", %kl_region");
    load_field("%kl_begin", offsetof(KlRegion, kl_begin), "@%kl_is ");
    line("setp.eq.and.b64 %kl_is, %kl_begin, ", load.operands.front(), ", %kl_is");
    line("mul.lo.u32 %kl_origin, %kl_word, %kl_word");
    line("mad.lo.u32 %kl_origin, %kl_origin, 65536, %kl_word");
    line(guard, "selp.b32 ", origins_.of(load.operands.front()), ", %kl_origin, 0, %kl_is");
  }

  void load_field(const char* to, std::size_t offset, const std::string& guard = "") {
    line(guard, "ld.global.nc.u64 ", to, ", [%kl_region+", kRegionsOffset + offset, ']');
  }

  const PtxVariable& variable(unsigned number) const {
    return module_.variables()[number - Origins::kFirstVariable];
  }

  static bool is_wide(const Access& access) {
    return access.space.empty() || access.space == "global";
  }

  static std::string address_of(const PtxVariable& variable, const Access& access, const char* to) {
    return cat(access.space.empty() ? "cvta." + variable.space : "mov", ".u64 ", to, ", ",
               variable.name);
  }

  const PtxModule& module_;
  const PtxFunction& function_;
  Origins origins_;
  InstrumentedPtx& out_;
};

/// The kernel, the functions that it names, and so on. A call through a pointer may reach any.
std::set<const PtxFunction*> functions_of(const PtxModule& module, const PtxFunction& kernel) {
  std::set<const PtxFunction*> found = {&kernel};
  for (std::vector<const PtxFunction*> left = {&kernel}; !left.empty();) {
    const PtxFunction& caller = *left.back();
    left.pop_back();
    for (const PtxInstruction& call : caller.instructions) {
      if (call.opcode.front() != "call") continue;
      const std::string& target = callee_of(call);
      for (const PtxFunction& one : module.functions()) {
        if (one.is_kernel() || one.name == kJudge) continue;
        if ((one.name == target || call.register_bits.contains(target)) &&
            found.insert(&one).second)
          left.push_back(&one);
      }
    }
  }
  return found;
}

/// So that the checks' registers do not shut out a block that the plain kernel takes.
std::string register_limit(const PtxFunction& kernel, int most_threads) {
  if (contains(kernel.header, ".maxntid") || contains(kernel.header, ".reqntid") ||
      contains(kernel.header, ".maxnreg"))
    return "";
  constexpr int kRegisters = 65536;
  const int threads = (most_threads + 127) / 128 * 128;
  return cat(".maxnreg ", std::min(kRegisters / threads / 8 * 8, 255), '\n');
}

}  // namespace

InstrumentedPtx instrument(const PtxModule& module, const PtxFunction& kernel,
                           const Signature& signature, int most_threads) {
  InstrumentedPtx out;
  const std::string& text = module.text();
  const std::set<const PtxFunction*> checked = functions_of(module, kernel);
  std::size_t copied = 0;
  for (const PtxFunction& function : module.functions()) {
    if (!checked.contains(&function)) continue;
    const std::size_t start = function.body - function.header.size();
    out.text.append(text, copied, start - copied);
    out.text +=
        cat(function.header, &function == &kernel ? register_limit(kernel, most_threads) : "");
    copied = FunctionWriter(module, function, signature, out).write();
  }
  out.text.append(text, copied);
  return out;
}

}  // namespace kernlet::detail
