#include "check/gpu/origins.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "kernlet/detail/checking.cuh"

namespace kernlet::detail {
namespace {

std::string shadow_of(const std::string& name) {
  return "%kl_origin_" + replace_all(name, "%", "$");
}

std::string pointer_in(const std::string& parameter) { return "pointer in " + parameter; }

bool is_whole_number(const PtxInstruction& instruction) {
  const std::string& type = instruction.opcode.back();
  return !contains(type, "f") && !contains(type, "x") && ptx_type_bytes(type) >= 4;
}

}  // namespace

Origins::Origins(const PtxModule& module, const PtxFunction& function, const Signature& signature)
    : signature_(signature) {
  for (unsigned i = 0; i < module.variables().size(); ++i)
    numbers_[module.variables()[i].name] = kFirstVariable + i;
  for (unsigned i = 0; function.is_kernel() && i < signature.parameters.size(); ++i) {
    if (signature.parameters[i].kind != Parameter::Kind::Value)
      numbers_[pointer_in(cat(function.name, "_param_", i))] = i + 1;
  }
  for (const PtxInstruction& one : function.instructions) {
    if (one.opcode.front() == "mov" && numbers_.contains(pointer_in(one.operands.back())))
      parameters_[one.operands.front()] = one.operands.back();
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const PtxInstruction& one : function.instructions) {
      std::set<unsigned> numbers;
      for (const std::string& source : rule_for(one).sources) numbers.merge(possible(source));
      if (may_load_list_item(one)) numbers.insert(kListItem);
      for (const unsigned number : numbers)
        has_grown |= possible_[one.operands.front()].insert(number).second;
    }
  }
}

Origins::Rule Origins::rule_for(const PtxInstruction& instruction) const {
  const std::string& name = instruction.opcode.front();
  const std::vector<std::string>& x = instruction.operands;
  if (x.size() < 2 || !instruction.register_bits.contains(x[0]) || !is_whole_number(instruction))
    return {};
  if (name == "ld" && instruction.has("param")) return rule_for_parameter(instruction);
  if (name == "mov" || name == "cvta") return {"mov.b32", {PtxAddress(x[1]).base}};
  if (name == "cvt" && instruction.opcode.size() == 3) return {"mov.b32", {x[1]}};
  if (name == "not" || name == "neg") return {"neg.s32", {x[1]}};
  if (x.size() < 3) return {};
  if (name == "add" || name == "or" || name == "xor") return {"add.s32", {x[1], x[2]}};
  if (name == "sub") return {"sub.s32", {x[1], x[2]}};
  // Such a mask rounds an address down.
  if (name == "and" && x[2].starts_with('-')) return {"mov.b32", {x[1]}};
  if (name == "selp") return {"selp.b32", {x[1], x[2]}};
  if (name == "mad") return {"mov.b32", {x.back()}};
  return {};
}

// A View's pointer is its first field.
Origins::Rule Origins::rule_for_parameter(const PtxInstruction& load) const {
  const PtxAddress from(load.operands[1]);
  if (leading_int(from.offset) != 0 || ptx_type_bytes(load.opcode.back()) != sizeof(void*))
    return {};
  const auto alias = parameters_.find(from.base);
  return {"mov.b32", {pointer_in(alias == parameters_.end() ? from.base : alias->second)}};
}

bool Origins::may_load_list_item(const PtxInstruction& instruction) const {
  if (instruction.opcode.front() != "ld" || instruction.has("param") ||
      !is_whole_number(instruction) ||
      !instruction.register_bits.contains(instruction.operands[0]) ||
      ptx_type_bytes(instruction.opcode.back()) != sizeof(void*))
    return false;
  return std::ranges::any_of(
      possible(PtxAddress(instruction.operands[1]).base), [&](unsigned number) {
        return number < kListItem && signature_.parameters[number - 1].table_entry;
      });
}

std::string Origins::declarations() const {
  std::string text;
  for (const auto& [name, numbers] : possible_) text += cat(".reg .b32 ", shadow_of(name), ";\n");
  return text;
}

std::set<unsigned> Origins::possible(const std::string& operand) const {
  if (const auto found = numbers_.find(operand); found != numbers_.end()) return {found->second};
  const auto found = possible_.find(operand);
  return found == possible_.end() ? std::set<unsigned>{} : found->second;
}

std::string Origins::of(const std::string& operand) const {
  if (const auto found = numbers_.find(operand); found != numbers_.end())
    return cat(KERNLET_ORIGIN(found->second));
  return possible_.contains(operand) ? shadow_of(operand) : "0";
}

std::string Origins::update(const PtxInstruction& instruction) const {
  std::string text;
  for (const std::string& result : instruction.results()) {
    if (!possible_.contains(result)) continue;
    Rule rule = rule_for(instruction);
    if (rule.opcode.empty()) rule = {"mov.b32", {"0"}};
    if (!instruction.guard.empty()) text += cat('@', instruction.guard, ' ');
    text += cat(rule.opcode, ' ', shadow_of(result));
    for (const std::string& source : rule.sources) text += ", " + of(source);
    text += rule.opcode == "selp.b32" ? cat(", ", instruction.operands.back(), ";\n") : ";\n";
  }
  return text;
}

}  // namespace kernlet::detail
