#include "jit/source_resolver.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "compile/diagnostics.h"
#include "jit/arguments/mismatch.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

/// Only a parameter pack takes this many.
constexpr std::size_t kMostHoles = 13;
constexpr std::size_t kMostSingleQuestions = 24;

std::size_t arity(const Instance& instance) { return instance.signature.parameters.size(); }

std::string describe_all(Arguments arguments) {
  std::vector<std::string> parts;
  for (const Argument& argument : arguments) parts.push_back(argument.describe());
  return parts.empty() ? "no arguments" : join(parts, "; ");
}

std::string describe_types(Arguments arguments) {
  std::vector<std::string> parts;
  for (const Argument& argument : arguments) {
    const bool typed = argument.kind() == Argument::Kind::Number && !argument.is_literal();
    parts.push_back(argument.array() ? cat(name_of(argument.array()->dtype()), "[]")
                    : typed          ? std::string(name_of(argument.number().dtype()))
                                     : argument.origin());
  }
  return cat('(', join(parts, ", "), ')');
}

}  // namespace

Resolved SourceResolver::resolve(const Target& target, Arguments arguments) {
  const std::unique_ptr<Builder, void (*)(Builder*)> release(
      &builder_, [](Builder* builder) { builder->release(); });
  call_ = describe_types(arguments);
  Resolved resolved = find_or_build(target, arguments);
  builder_.keep_answers();
  return resolved;
}

Signature SourceResolver::outline(const Target& target) {
  const std::unique_ptr<Builder, void (*)(Builder*)> release(
      &builder_, [](Builder* builder) { builder->release(); });
  const Knowledge& known = knowledge_of(target.arch);
  builder_.keep_answers();
  for (const Instance& pattern : known.patterns | std::views::reverse) {
    if (known.follows_types && !known.variadic && shows_every_hole(pattern))
      return pattern.signature;
  }
  if (known.named) return known.named->signature();
  refuse("its parameters cannot be told without a call");
}

SourceResolver::Knowledge& SourceResolver::knowledge_of(const std::string& arch) {
  if (!by_arch_.contains(arch)) by_arch_.emplace(arch, learn(arch));
  return by_arch_.at(arch);
}

bool SourceResolver::answer(Program& program) const {
  return program.build(builder_, cat(name(), " for a call with ", call_));
}

Resolved SourceResolver::find_or_build(const Target& target, Arguments arguments) {
  Knowledge& known = knowledge_of(target.arch);
  if (known.named && (!known.follows_types || arguments.empty()))
    return {known.named, known.follows_types};

  const KernelName name = deduce_name(known, arguments);
  std::shared_ptr<const CompiledKernel>& compiled = known.instantiated[name.to_string()];
  if (!compiled) {
    Program program(source_, target.arch);
    const std::size_t index = name_.arguments || !name.parameters.empty()
                                  ? program.add_kernel(name)
                                  : program.add_deduced_kernel(name);
    if (!program.build(builder_, name.to_string())) {
      builder_.drop_last_answer();
      program.throw_failure();
    }
    compiled = program.kernel(index);
  }
  return {compiled, true};
}

std::unique_ptr<Resolver> SourceResolver::specialize(const TemplateArguments& arguments) const {
  return std::make_unique<SourceResolver>(source_, name_.with(fill(given(), arguments)), true);
}

// The first compile builds the kernel if the name is one, and maps the template if it is that.
SourceResolver::Knowledge SourceResolver::learn(const std::string& arch) const {
  Knowledge known{.arch = arch};
  const std::string& text = source_.text();
  // Only a shortcut: a wrong guess costs one more compile.
  const bool looks_plain =
      name_.arguments ? !open_ended_ : !contains(text, "template") && !contains(text, "#include");
  const bool exact = !name_.parameters.empty();
  const bool holes_first = !looks_plain && !exact;
  if (holes_first && learn_with_holes(known, name_.is_complete())) return known;

  // Either the source has a fault, or a marker caused one, or the guess was wrong.
  Program program(source_, arch);
  const std::size_t index =
      program.add_kernel(name_.is_complete() ? name_ : KernelName{name_.base, {}, {}});
  if (program.build(builder_, name())) {
    if (!name_.is_complete()) refuse("it is no template, so there is nothing to deduce");
    known.named = program.kernel(index);
    return known;
  }
  const bool ambiguous = only_name_is_ambiguous(program.log());
  if (exact || (!ambiguous && !(name_.arguments && open_ended_))) program.throw_failure();
  if (learn_with_holes(known, false) && (ambiguous || known.follows_types)) {
    if (name_.arguments && known.patterns.empty() && !known.constrained && !open_ended_)
      program.throw_failure();
    return known;
  }
  if (!ambiguous) program.throw_failure();
  known.constrained = true;
  return known;
}

bool SourceResolver::learn_with_holes(Knowledge& known, bool build_named) const {
  Program program(source_, known.arch);
  const std::size_t named = build_named ? program.add_kernel_if_any(name_) : 0;
  struct Step {
    TemplateArguments arguments;
    std::size_t marked;
    std::size_t real[2];  // The same, with a real type in place of the last hole.
  };
  std::vector<Step> steps;
  const auto ask_for = [&](const std::vector<std::string>& values) {
    KernelName name = name_.with(fill(given(), values));
    if (!name.is_complete()) name = name_.with({"kernlet_probe::KlNever()"});
    return program.add_question(name);
  };
  for (std::size_t count = 0; count <= kMostHoles; ++count) {
    std::vector<std::string> values = holes(count);
    Step& step = steps.emplace_back(fill(given(), values), ask_for(values));
    for (std::size_t i = 0; i < 2; ++i) {
      if (count > 0) values.back() = i == 0 ? "float" : "int";
      step.real[i] = count > 0 ? ask_for(values) : step.marked;
    }
  }
  if (!program.build(builder_, name())) return false;

  if (build_named) known.named = program.kernel(named);
  for (const Step& step : steps) {
    if (std::optional<Signature> signature = program.signature(step.marked)) {
      const Instance& pattern = known.patterns.emplace_back(step.arguments, std::move(*signature));
      known.follows_types |= pattern.arguments != given() && shows_every_hole(pattern);
      known.variadic = &step == &steps.back();
    } else if (program.signature(step.real[0]) || program.signature(step.real[1])) {
      known.constrained = known.follows_types = true;
    }
  }
  return true;
}

const std::optional<std::vector<Instance>>& SourceResolver::ask(Knowledge& known,
                                                                const Lists& lists) const {
  if (const auto found = known.answers.find(lists); found != known.answers.end())
    return found->second;
  Program program(source_, known.arch);
  for (const TemplateArguments& list : lists) program.add_question(name_.with(list));
  if (!answer(program)) return known.answers[lists];
  std::vector<Instance> instances;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (std::optional<Signature> signature = program.signature(i))
      instances.push_back({lists[i], std::move(*signature)});
  }
  return known.answers[lists] = std::move(instances);
}

// The one with the most holes that the call can fill. Parameters past those keep their defaults.
std::optional<Instance> SourceResolver::pattern_for(Knowledge& known, std::size_t count) const {
  if (known.variadic && count > arity(known.patterns.back())) {
    const std::size_t needed = kMostHoles + count - arity(known.patterns.back());
    const auto& longer = ask(known, {fill(given(), holes(needed))});
    if (longer && longer->size() == 1 && arity(longer->front()) == count) return longer->front();
  }
  for (const Instance& pattern : known.patterns | std::views::reverse) {
    if (arity(pattern) == count && shows_every_hole(pattern)) return pattern;
  }
  return std::nullopt;
}

std::vector<Instance> SourceResolver::search(Knowledge& known, Arguments arguments) const {
  for (const bool decoys : {true, false}) {
    if (const auto& all = ask(known, candidates(given(), arguments, decoys))) return *all;
  }
  // Some type is an outright error in the signature, as a static_assert in a trait makes it.
  std::vector<Instance> instances;
  const Lists lists = candidates(given(), arguments, false);
  for (const TemplateArguments& list : lists | std::views::take(kMostSingleQuestions)) {
    if (!instances.empty() && list.size() > instances.front().arguments.size()) break;
    if (const auto& one = ask(known, {list}))
      instances.insert(instances.end(), one->begin(), one->end());
  }
  return instances;
}

std::optional<KernelName> SourceResolver::ask_closer(Knowledge& known, const Instance& pattern,
                                                     const Deduced& deduced,
                                                     Arguments arguments) const {
  const std::vector<std::string> lists = closer_parameters(pattern, deduced, arguments);
  if (lists.empty() || (!name_.is_complete() && !deduced.arguments)) return std::nullopt;
  if (const auto found = known.closest.find(lists); found != known.closest.end())
    return found->second;
  KernelName name = name_;
  if (!name.is_complete() && deduced.arguments) {
    name.arguments = TemplateArguments(deduced.arguments->begin(),
                                       deduced.arguments->begin() + std::ssize(given()));
  }
  Program program(source_, known.arch);
  for (const std::string& list : lists)
    program.add_parameters_question({name.base, name.arguments, list});
  const bool built = answer(program);
  for (std::size_t i = 0; built && i < lists.size(); ++i) {
    if (program.signature(i))
      return known.closest[lists] = KernelName{name.base, name.arguments, lists[i]};
  }
  return known.closest[lists];
}

// A Python float is a double, so it stays one where the template says `class S = double`.
void SourceResolver::apply_wide_defaults(Knowledge& known, Deduced& deduced) const {
  if (!deduced.arguments) return;
  TemplateArguments& arguments = *deduced.arguments;
  for (const auto& [slot, wide_type, stands_in] : deduced.narrowed) {
    const std::pair key(arguments, slot);
    if (!known.wide_defaults.contains(key)) {
      Program program(source_, known.arch);
      program.add_default_question(name_.with(arguments), slot, wide_type, stands_in);
      const bool is_default = answer(program) && program.signature(0).has_value();
      known.wide_defaults[key] = is_default;
    }
    if (known.wide_defaults[key]) arguments[slot] = wide_type;
  }
}

KernelName SourceResolver::deduce_name(Knowledge& known, Arguments arguments) const {
  const std::optional<Instance> pattern = pattern_for(known, arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].kind() != Argument::Kind::Refused) continue;
    refuse_object(position(name(), i, arguments.size()), arguments[i]);
  }
  Deduced by_holes = pattern ? deduce(*pattern, arguments) : Deduced{};
  apply_wide_defaults(known, by_holes);
  const bool holes_suffice = pattern && !known.constrained && !hides_a_hole(*pattern);
  if (holes_suffice && by_holes.arguments) {
    return ask_closer(known, *pattern, by_holes, arguments)
        .value_or(name_.with(*by_holes.arguments));
  }

  const std::vector<Instance> instances =
      arguments.empty() ? known.patterns : search(known, arguments);
  const Deduced by_search = arguments.empty() ? Deduced{} : best_fit(instances, arguments);
  if (by_search.arguments) return name_.with(*by_search.arguments);
  if (by_holes.arguments && !known.constrained) return name_.with(*by_holes.arguments);
  if (holes_suffice) {
    if (std::optional<KernelName> closer = ask_closer(known, *pattern, by_holes, arguments))
      return std::move(*closer);
  }
  if (!by_holes.problem.empty()) refuse(by_holes.problem);
  if (!by_search.problem.empty()) refuse(by_search.problem);
  if (instances.empty() && known.patterns.empty() && !known.constrained) {
    throw ArgumentTypeError(cat(
        name(), " does not pick one kernel.",
        name_.arguments
            ? "\n- Check that it is a template, and the number, order and kinds of its arguments."
            : "",
        "\n- A value parameter, such as a tile's size or a View's rank, is not deduced. Give it, "
        "and all before it, in order: kernel.specialize(kernlet.auto, 256) for <class T, int N>.",
        "\n- If the name is overloaded, add the parameters: Kernel(source, \"", name_.base,
        "(float*, int)\").",
        known.arch == kHostArch
            ? " On the CPU the C library's functions, such as div, count as overloads."
            : ""));
  }
  const auto right_count = [&](const Instance& instance) {
    return arity(instance) == arguments.size();
  };
  if (!instances.empty() && !known.variadic && std::ranges::none_of(instances, right_count)) {
    throw ArgumentTypeError(cat(name(), " takes ", counted(arity(instances.front()), "argument"),
                                ", got ", arguments.size(),
                                ". Pass one for each parameter. To compile a template ",
                                "without examples, specialize it first."));
  }
  refuse(cat("no template arguments that it allows fit this call (", describe_all(arguments),
             "). Check the dtypes"));
}

void SourceResolver::refuse(const std::string& problem) const {
  throw ArgumentTypeError(
      cat(name(), ": ", problem, ".\nTemplate arguments can also be given, as in ",
          "kernel.specialize(kernlet.Float32), with kernlet.auto for those to deduce."));
}

}  // namespace kernlet::detail
