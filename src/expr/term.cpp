#include "expr/term.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail::expr {
namespace {

[[noreturn]] void refuse_mixing() {
  throw ArgumentValueError(
      "A reduced value cannot meet an unreduced one, since it is complete only when the GEMM is. "
      "Return it, and use it as an operand of a second call.");
}

void refuse_quantized(const Term& input) {
  if (input.operation->kind != Kind::Quantization) return;
  throw ArgumentValueError(
      "A quantised value can only be returned. Compute with the value before it is quantised.");
}

std::string_view width_text(int width) { return width < 0 ? "N / 2" : width == 0 ? "N" : "2N"; }

void check_width(int width) {
  if (width >= -1 && width <= 1) return;
  throw ArgumentValueError(
      "A value in an epilogue has N / 2, N or 2N columns, and pairs or interleave went past that. "
      "Return the value, and go on in a second call.");
}

/// How many times wider than its inputs a node is, as a logarithm.
int widening(const Operation& operation) {
  return operation.kind != Kind::Shuffle ? 0 : operation.name == "interleave" ? 1 : -1;
}

/// Adds what one input says of the shape that all of a term's inputs have.
void merge_shape(Term& term, const Term& input) {
  refuse_quantized(input);
  if (term.operation->kind == Kind::Quantization && input.shape.is_reduced())
    throw ArgumentValueError("A reduced value cannot be quantised. Return it as it is.");
  term.varies |= input.varies;
  if (input.shape.is_reduced()) {
    if (term.shape.is_reduced() && (term.shape.reduced != input.shape.reduced ||
                                    term.shape.keepdims != input.shape.keepdims)) {
      throw ArgumentValueError(
          "Reduced values can meet only if they have the same axis and keepdims. Return both, and "
          "combine them in a second call.");
    }
    term.shape.reduced = input.shape.reduced;
    term.shape.keepdims = input.shape.keepdims;
  }
  if (term.varies && term.shape.is_reduced()) refuse_mixing();
  if (term.has_width && input.has_width && term.shape.width != input.shape.width) {
    throw ArgumentValueError(cat(term.operation->name, ": one value has ",
                                 width_text(term.shape.width), " columns, and another has ",
                                 width_text(input.shape.width),
                                 ". Use pairs or interleave to give them one width."));
  }
  if (input.has_width || (!term.has_width && term.shape.width == 0))
    term.shape.width = input.shape.width;
  term.has_width |= input.has_width;
}

class Lowering {
 public:
  Lowering(std::string_view name, Graph& graph, std::uint64_t trace, std::size_t most_operations)
      : name_(name), graph_(graph), trace_(trace), most_operations_(most_operations) {}

  NodeId visit(const Term& term, Shape shape) {
    if (const auto found = visited_.find({&term, shape}); found != visited_.end())
      return found->second;
    check(term, shape);
    Node node{term.operation, {}, term.value, shape};
    shape.width -= widening(*term.operation);
    if (node.kind() == Kind::Reduction) shape = term.inputs[0]->shape;
    for (const TermPtr& input : term.inputs) node.inputs.push_back(visit(*input, shape));
    NodeId& id = visited_[{&term, node.shape}];
    return id = graph_.add(std::move(node));
  }

  void check_size() const {
    if (graph_.operation_count() <= most_operations_) return;
    throw ArgumentValueError(cat(name_, ": an epilogue has at most ", most_operations_,
                                 " operations. Write a kernel for this one."));
  }

 private:
  void check(const Term& term, const Shape& shape) const {
    check_size();
    check_width(shape.width);
    if (term.operation != &kInput || term.trace == trace_) return;
    throw ArgumentValueError(
        cat(name_, " uses a value that was kept from another epilogue. Pass it as an operand."));
  }

  std::string_view name_;
  Graph& graph_;
  std::uint64_t trace_;
  std::size_t most_operations_;
  std::map<std::pair<const Term*, Shape>, NodeId> visited_;
};

}  // namespace

TermPtr constant(double value) {
  // An integer keeps all its digits, for where it meets an index.
  const bool is_integer = std::abs(value) <= 0x1p53 && value == std::trunc(value);
  return std::make_shared<const Term>(
      Term{.operation = &kConstant, .value = is_integer ? value : static_cast<float>(value)});
}

TermPtr input(std::size_t position, std::uint64_t trace) {
  return std::make_shared<const Term>(
      Term{.operation = &kInput, .value = static_cast<double>(position), .trace = trace});
}

TermPtr at_width(const TermPtr& term, int width) {
  check_width(width);
  Term pinned = *term;
  pinned.shape.width = width;
  pinned.has_width = pinned.varies = true;
  return std::make_shared<const Term>(std::move(pinned));
}

TermPtr make_term(std::string_view name, std::vector<TermPtr> inputs) {
  const Operation& operation = operation_named(name);
  if (operation.kind == Kind::Reduction)
    throw ArgumentTypeError(cat(name, " needs an axis. Call gemm::", name, "(x, axis)."));
  if (inputs.size() != operation.arity) {
    throw ArgumentTypeError(
        cat(name, " takes ", counted(operation.arity, "value"), ", got ", inputs.size(), '.'));
  }
  Term term{.operation = &operation, .varies = operation.kind != Kind::Pointwise};
  for (const TermPtr& input : inputs) {
    merge_shape(term, *input);
    term.depth = std::max(term.depth, input->depth + 1);
  }
  term.shape.width += widening(operation);
  if (term.has_width) check_width(term.shape.width);
  term.inputs = std::move(inputs);
  return std::make_shared<const Term>(std::move(term));
}

TermPtr reduce(std::string_view name, const TermPtr& x, Axes axes, bool keepdims) {
  const Operation& operation = operation_named(name);
  if (operation.kind != Kind::Reduction || axes == Axes::None)
    throw ArgumentValueError(cat(name, " is no reduction. Use sum, amax, amin or logsumexp."));
  refuse_quantized(*x);
  if (x->shape.is_reduced()) {
    throw ArgumentValueError(cat(name,
                                 ": the value is reduced already. Reduce both axes at once with "
                                 "axis=None, or return it and go on in a second call."));
  }
  return std::make_shared<const Term>(
      Term{.operation = &operation,
           .inputs = {x},
           .shape = {has_columns(axes) ? 0 : x->shape.width, axes, keepdims},
           .has_width = true,
           .depth = x->depth + 1});
}

Graph lower(std::string_view name, std::size_t input_count, std::span<const TermPtr> results,
            std::uint64_t trace, std::size_t most_operations) {
  Graph graph(input_count);
  Lowering lowering(name, graph, trace, most_operations);
  for (const TermPtr& result : results) graph.add_result(lowering.visit(*result, result->shape));
  lowering.check_size();
  return graph;
}

}  // namespace kernlet::detail::expr
