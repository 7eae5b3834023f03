#include "expr/rules.h"

#include <numbers>

namespace kernlet::detail::expr {
namespace {

/// A term with operators, so that the rules read as formulas.
struct Formula {
  Formula(TermPtr from) : term(std::move(from)) {}
  Formula(double number) : term(constant(number)) {}

  TermPtr term;
};

template <class... Inputs>
Formula call(std::string_view operation, const Inputs&... inputs) {
  return make_term(operation, std::vector<TermPtr>{Formula(inputs).term...});
}

Formula operator+(const Formula& a, const Formula& b) { return call("add", a, b); }
Formula operator-(const Formula& a, const Formula& b) { return call("subtract", a, b); }
Formula operator*(const Formula& a, const Formula& b) { return call("multiply", a, b); }
Formula operator/(const Formula& a, const Formula& b) { return call("divide", a, b); }
Formula operator-(const Formula& a) { return call("negative", a); }
Formula less(const Formula& a, const Formula& b) { return call("less", a, b); }
Formula at_most(const Formula& a, const Formula& b) { return call("less_equal", a, b); }
Formula equal(const Formula& a, const Formula& b) { return call("equal", a, b); }
Formula negation(const Formula& a) { return equal(a, 0.0); }

/// What a function of one value multiplies its adjoint by. `y` is its result.
std::optional<Formula> slope(std::string_view name, const Formula& x, const Formula& y) {
  using std::numbers::inv_sqrtpi, std::numbers::ln2, std::numbers::sqrt2;
  if (name == "abs") return less(0.0, x) - less(x, 0.0);
  if (name == "exp") return y;
  if (name == "exp2") return y * ln2;
  if (name == "log") return 1.0 / x;
  if (name == "log1p") return 1.0 / (1.0 + x);
  if (name == "sqrt") return 0.5 / y;
  if (name == "rsqrt") return -0.5 * y * y * y;
  if (name == "sin") return call("cos", x);
  if (name == "cos") return -call("sin", x);
  if (name == "erf") return 2 * inv_sqrtpi * call("exp", -(x * x));
  if (name == "tanh") return 1.0 - y * y;
  if (name == "sigmoid") return y * (1.0 - y);
  if (name == "silu") {
    const Formula s = call("sigmoid", x);
    return s * (1.0 + x * (1.0 - s));
  }
  if (name == "gelu") {
    return 0.5 * (1.0 + call("erf", x * (1 / sqrt2))) +
           x * (inv_sqrtpi / sqrt2) * call("exp", -0.5 * (x * x));
  }
  if (name == "gelu_tanh") {
    constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi;
    constexpr double kCubic = 0.044715 * kLinear;
    const Formula s = call("sigmoid", x * (kLinear + kCubic * (x * x)));
    return s + s * (1.0 - s) * x * (kLinear + 3 * kCubic * (x * x));
  }
  return std::nullopt;
}

/// The rules for one input of one node.
class PullBack {
 public:
  PullBack(const Graph& graph, NodeId id, std::size_t which, const Adjoint& adjoint,
           const ForwardValues& forward)
      : graph_(graph),
        node_(graph[id]),
        id_(id),
        which_(which),
        adjoint_(adjoint),
        forward_(forward),
        g_(adjoint.value) {}

  Adjoint shuffle() const {
    const auto move = [&](const TermPtr& term) {
      if (node_.is("interleave")) return call(which_ == 0 ? "even" : "odd", term).term;
      return (node_.is("even") ? call("interleave", term, 0.0) : call("interleave", 0.0, term))
          .term;
    };
    if (node_.is("interleave"))
      return {move(g_.term), adjoint_.mask ? move(adjoint_.mask) : nullptr};
    return {move(g_.term), move(adjoint_.mask ? adjoint_.mask : constant(1))};
  }

  Adjoint reduction() const {
    if (node_.is("sum")) return adjoint_;
    if (node_.is("logsumexp")) return give(g_ * call("exp", x(0) - y()));
    return give(g_ / forward_.ties(id_), equal(x(0), y()));
  }

  Adjoint pointwise() const {
    const std::string_view name = node_.operation->name;
    if (name == "add" || name.starts_with("to_")) return adjoint_;
    if (name == "subtract") return which_ == 0 ? adjoint_ : give(-g_);
    if (name == "negative") return give(-g_);
    if (name == "multiply") return give(g_ * x(1 - which_));
    if (name == "divide") return give(which_ == 0 ? g_ / x(1) : -g_ * (y() / x(1)));
    if (name == "power") return power();
    if (name == "relu") return give(g_, negation(at_most(y(), 0.0)));
    if (node_.inputs.size() > 1) return choice();
    // What is left is a step function, whose derivative is 0.
    const std::optional<Formula> factor = slope(name, x(0), y());
    return factor ? give(g_ * *factor) : Adjoint{};
  }

 private:
  Formula x(std::size_t i) const { return forward_.value(node_.inputs[i]); }
  Formula y() const { return forward_.value(id_); }

  Adjoint give(const Formula& value) const { return {value.term, adjoint_.mask}; }
  Adjoint give(const Formula& value, const Formula& mask) const {
    return {value.term, adjoint_.mask ? call("and", adjoint_.mask, mask).term : mask.term};
  }

  Adjoint power() const {
    if (which_ == 1) {
      return give(g_ * y() * call("log", x(0)),
                  negation(call("and", equal(x(0), 0.0), at_most(0.0, x(1)))));
    }
    const Node& exponent = graph_[node_.inputs[1]];
    if (exponent.operation != &kConstant)
      return give(g_ * x(1) * call("power", x(0), x(1) - 1.0), negation(equal(x(1), 0.0)));
    if (exponent.value == 0) return {};
    if (exponent.value == 1) return adjoint_;
    const Formula lower = exponent.value == 2 ? x(0) : call("power", x(0), exponent.value - 1);
    return give(g_ * (exponent.value * lower));
  }

  Adjoint choice() const {
    if (node_.is("where")) {
      if (which_ == 0) return {};
      return give(g_, which_ == 1 ? x(0) : negation(x(0)));
    }
    // At a tie, clamp gives all to the value and none to the bound. The other two give half to
    // each.
    if (node_.is("clamp_min"))
      return give(g_, which_ == 0 ? at_most(x(1), x(0)) : less(x(0), x(1)));
    if (node_.is("clamp_max"))
      return give(g_, which_ == 0 ? at_most(x(0), x(1)) : less(x(1), x(0)));
    const Formula own = x(which_);
    const Formula other = x(1 - which_);
    return give(call("where", equal(own, other), 0.5 * g_, g_),
                negation(node_.is("maximum") ? less(own, other) : less(other, own)));
  }

  const Graph& graph_;
  const Node& node_;
  NodeId id_;
  std::size_t which_;
  const Adjoint& adjoint_;
  const ForwardValues& forward_;
  Formula g_;
};

}  // namespace

TermPtr Adjoint::masked() const { return mask ? call("where", mask, value, 0.0).term : value; }

void Adjoint::add(const Adjoint& other) {
  if (!value) {
    *this = other;
  } else if (other.value && mask == other.mask) {
    value = call("add", value, other.value).term;
  } else if (other.value) {
    value = call("add", masked(), other.masked()).term;
    mask = mask && other.mask ? call("or", mask, other.mask).term : nullptr;
  }
}

Adjoint pull_back(const Graph& graph, NodeId id, std::size_t which, const Adjoint& adjoint,
                  const ForwardValues& forward) {
  if (!adjoint.value || graph[id].type() == Type::Bool) return {};
  const PullBack rules(graph, id, which, adjoint, forward);
  const Kind kind = graph[id].kind();
  return kind == Kind::Shuffle     ? rules.shuffle()
         : kind == Kind::Reduction ? rules.reduction()
                                   : rules.pointwise();
}

}  // namespace kernlet::detail::expr
