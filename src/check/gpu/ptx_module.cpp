#include "check/gpu/ptx_module.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <utility>

#include "base/text.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kNone = std::string::npos;
constexpr const char* kBlanks = " \t\r\n";

std::string without_comments(std::string text) {
  for (std::size_t at = 0; (at = text.find_first_of("/\"", at)) != kNone;) {
    if (text[at] == '"') {
      at = std::min(text.find('\n', at), text.find('"', at + 1)) + 1;
    } else if (text[at + 1] == '/' || text[at + 1] == '*') {
      const std::size_t end = text[at + 1] == '/' ? text.find('\n', at) : text.find("*/", at) + 2;
      text.replace(at, end - at, end - at, ' ');
    } else {
      ++at;
    }
  }
  return text;
}

/// The runs of the characters that names, numbers and modifiers are made of.
std::vector<std::string> words_of(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced, [](char c) { return !is_identifier_char(c) && c != '%' && c != '$'; }, ' ');
  return split_words(spaced);
}

std::vector<std::string> split_operands(std::string_view text) {
  std::vector<std::string> operands(trim(text).empty() ? 0 : 1);
  int depth = 0;
  for (const char c : text) {
    depth +=
        static_cast<int>(contains("[{(", {&c, 1})) - static_cast<int>(contains("]})", {&c, 1}));
    if (c == ',' && depth == 0) {
      operands.emplace_back();
    } else if (!contains(kBlanks, {&c, 1})) {
      operands.back() += c;
    }
  }
  return operands;
}

/// Just past the brace that closes the one at `at`.
std::size_t after_braces(const std::string& text, std::size_t at) {
  for (int depth = 0; (at = text.find_first_of("{}", at)) != kNone; ++at) {
    depth += text[at] == '{' ? 1 : -1;
    if (depth == 0) return at + 1;
  }
  return text.size();
}

/// A device function's result comes in brackets before its name.
std::string function_name(std::string_view header) {
  std::size_t at = std::min(header.find(".entry"), header.find(".func"));
  at = header.find_first_not_of(kBlanks, header.find_first_of(" \t\n(", at));
  return words_of(header.substr(header[at] == '(' ? header.find(')', at) : at)).front();
}

}  // namespace

std::size_t ptx_type_bytes(std::string_view type) {
  const std::size_t digits = type.find_first_not_of("bfsu");
  if (digits == 0 || digits > 2) return 0;
  return static_cast<std::size_t>(leading_int(type.substr(digits))) /
         (type.ends_with("x2") ? 4 : 8);
}

bool PtxInstruction::has(std::string_view modifier) const {
  return std::ranges::find(opcode, modifier) != opcode.end();
}

bool PtxInstruction::is_in_last_operand(std::string_view name) const {
  return std::ranges::count(words_of(operands.back()), name) > 0;
}

std::vector<std::string> PtxInstruction::results() const {
  if (operands.empty() || operands.front().starts_with('[')) return {};
  std::vector<std::string> names = words_of(operands.front());
  std::erase_if(names, [&](const std::string& name) { return !register_bits.contains(name); });
  return names;
}

bool PtxFunction::is_kernel() const { return contains(header, ".entry"); }

PtxAddress::PtxAddress(std::string_view operand) {
  const std::string_view inside =
      operand.starts_with('[') ? operand.substr(1, operand.size() - 2) : operand;
  const std::size_t plus = inside.find('+');
  base = inside.substr(0, plus);
  if (plus != kNone) offset = inside.substr(plus + 1);
}

class PtxModule::BodyReader {
 public:
  BodyReader(PtxModule& module, PtxFunction& function)
      : module_(module), text_(module.text_), function_(function) {}

  void read(std::size_t end) {
    for (std::size_t at = function_.body; (at = text_.find_first_not_of(" \t\r\n{};", at)) < end;) {
      const bool is_location = text_.substr(at, 4) == ".loc" && std::isspace(text_[at + 4]) != 0;
      const std::string_view statement =
          text_.substr(at, text_.find(is_location ? '\n' : ';', at) - at);
      // A modifier may have two colons, as "shared::cta" does.
      if (const std::size_t colon = statement.find(':');
          !is_location && colon != kNone && statement[colon + 1] != ':') {
        at += colon + 1;
        continue;
      }
      if (is_location) {
        note_location(words_of(statement));
      } else if (statement.starts_with(".reg")) {
        note_registers(statement);
      } else if (contains(statement, "\"used_bytes_mask")) {
        mask_ = {at, std::stoull(words_of(statement).back(), nullptr, 0)};
      } else if (statement.starts_with('.')) {
        module_.note_variable(statement);
      } else {
        note_instruction(statement, at);
      }
      at += statement.size();
    }
  }

 private:
  using Location = std::array<int, 3>;

  // ".loc 1 7 3", perhaps with ", function_name $L, inlined_at 1 20 5".
  void note_location(const std::vector<std::string>& words) {
    const auto location = [&](std::size_t i) {
      return Location{leading_int(words[i]), leading_int(words[i + 1]), leading_int(words[i + 2])};
    };
    const Location own = location(1);
    // Code that the compiler made up counts as part of the line before it.
    if (own[1] == 0) return;
    lines_ = {{own[0], own[1]}};
    if (words[words.size() - 4] == "inlined_at")
      std::ranges::copy(lines_at_[location(words.size() - 3)], std::back_inserter(lines_));
    lines_at_[own] = lines_;
  }

  // "%r<9>" declares %r0 to %r8. The latest declaration of a name stands for its scope.
  void note_registers(std::string_view declaration) {
    const std::vector<std::string> words = words_of(declaration);
    for (std::size_t i = 2; i < words.size(); ++i) {
      if (std::isdigit(words[i].front()) != 0) continue;
      const bool is_family = contains(declaration, words[i] + '<');
      bits_[is_family ? words[i] + '<' : words[i]] =
          std::max(1, 8 * static_cast<int>(ptx_type_bytes(words[1])));
    }
  }

  void note_instruction(std::string_view statement, std::size_t at) {
    PtxInstruction& made = function_.instructions.emplace_back();
    made.begin = at;
    made.end = at + statement.size() + 1;
    made.lines = lines_;
    if (const auto mask = std::exchange(mask_, std::nullopt)) {
      made.begin = mask->first;
      made.used_bytes = std::bit_width(mask->second);
    }
    const auto take_word = [&] {
      const std::string_view word = statement.substr(0, statement.find_first_of(" \t\r\n{[("));
      statement = trim(statement.substr(word.size()));
      return word;
    };
    if (statement.starts_with('@')) made.guard = take_word().substr(1);
    for (const std::string_view part : split(take_word(), '.')) made.opcode.emplace_back(part);
    made.operands = split_operands(statement);
    for (const std::string& name : words_of(statement)) {
      auto found = bits_.find(name);
      if (found == bits_.end())
        found = bits_.find(name.substr(0, name.find_last_not_of("0123456789") + 1) + '<');
      if (found != bits_.end()) made.register_bits[name] = found->second;
    }
  }

  PtxModule& module_;
  std::string_view text_;
  PtxFunction& function_;
  std::map<std::string, int> bits_;
  std::vector<PtxLine> lines_;
  /// The place and value of a pragma that belongs to the next instruction.
  std::optional<std::pair<std::size_t, std::uint64_t>> mask_;
  std::map<Location, std::vector<PtxLine>> lines_at_;
};

PtxModule::PtxModule(std::string ptx) : text_(without_comments(std::move(ptx) + '\n')) {
  const std::string_view text = text_;
  for (std::size_t at = 0; (at = text.find_first_not_of(" \t\r\n;", at)) != kNone;) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    if (line.starts_with(".file")) {
      const std::size_t quote = line.find('"') + 1;
      files_[leading_int(line.substr(5))] = line.substr(quote, line.rfind('"') - quote);
    }
    if (line.starts_with(".file") || line.starts_with(".version") || line.starts_with(".target") ||
        line.starts_with(".address_size")) {
      at += line.size();
      continue;
    }
    const std::size_t stop = std::min(text.find_first_of(";{", at), text.size() - 1);
    const std::string_view head = text.substr(at, stop - at);
    const std::size_t end = text[stop] == '{' ? after_braces(text_, stop) : stop + 1;
    if (!contains(head, ".entry") && !contains(head, ".func")) {
      note_variable(text.substr(at, end - at));
    } else if (text[stop] == '{') {
      BodyReader(*this, functions_.emplace_back(PtxFunction{function_name(head), head, stop, {}}))
          .read(end);
    }
    at = end;
  }
}

// ".visible .shared .align 4 .b8 tile[1024]", perhaps with " = {...}".
void PtxModule::note_variable(std::string_view declaration) {
  const std::size_t equals = std::min(declaration.find('='), declaration.size());
  const std::vector<std::string> words = words_of(declaration.substr(0, equals));
  constexpr std::array<std::string_view, 4> kSpaces = {"global", "const", "shared", "local"};
  const auto space = std::ranges::find_first_of(words, kSpaces);
  const auto type = std::ranges::find_if(space, words.end(), ptx_type_bytes);
  if (words.end() - type < 2) return;
  std::size_t size = contains(declaration, "[]") ? 0 : ptx_type_bytes(*type);
  for (auto extent = type + 2; extent != words.end(); ++extent) size *= std::stoull(*extent);
  const auto is_name = [](const std::string& word) { return std::isdigit(word.front()) == 0; };
  variables_.push_back({type[1], *space, size,
                        std::ranges::any_of(words_of(declaration.substr(equals)), is_name),
                        contains(declaration, "generic(")});
}

}  // namespace kernlet::detail
