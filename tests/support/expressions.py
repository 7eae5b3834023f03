"""Seeded random epilogues, each with a twin in torch, and inputs for them.

The inputs are small multiples of 1/4. So sums are exact even in bfloat16, and ties are common. Only
such exact values go to functions with a step or a kink, where any rounding could change the side.
"""

import dataclasses
import random
from collections.abc import Callable

import torch
from torch.nn import functional

from kernlet import gemm

SMOOTH = {
    "tanh": (gemm.tanh, torch.tanh),
    "sigmoid": (gemm.sigmoid, torch.sigmoid),
    "silu": (gemm.silu, functional.silu),
    "gelu": (gemm.gelu, functional.gelu),
    "gelu_tanh": tuple(
        lambda x, f=f: f(x, approximate="tanh") for f in (gemm.gelu, functional.gelu)
    ),
    "softplus": tuple(lambda x, f=f: f(x, 2, 3) for f in (gemm.softplus, functional.softplus)),
    "sin": (gemm.sin, torch.sin),
    "cos": (gemm.cos, torch.cos),
    "erf": (gemm.erf, torch.erf),
    "negative": (lambda x: -x,) * 2,
    **{
        name: tuple(lambda x, m=m, f=name: getattr(m, f)(1 + x * x) for m in (gemm, torch))
        for name in ("log", "log1p", "sqrt", "rsqrt")
    },
    **{
        name: tuple(lambda x, m=m, f=name: getattr(m, f)(m.tanh(x)) for m in (gemm, torch))
        for name in ("exp", "exp2")
    },
    "cube": (lambda x: (x / 2) ** 3,) * 2,
}
KINKED = {
    **{name: (getattr(gemm, name), getattr(torch, name)) for name in ("relu", "abs")},
    **{
        name: tuple(lambda x, m=m, f=name: getattr(m, f)(x) + x for m in (gemm, torch))
        for name in ("floor", "round")
    },
    "clamp": (lambda x: gemm.clamp(x, -1, 0.5), lambda x: x.clamp(-1, 0.5)),
    "cast": (lambda x: gemm.cast(x, "bfloat16"), lambda x: x),
}
SMOOTH_PAIRS = {
    "add": (lambda x, y: x + y,) * 2,
    "subtract": (lambda x, y: x - y,) * 2,
    "multiply": (lambda x, y: x * y,) * 2,
    "divide": (lambda x, y: x / (1 + y * y),) * 2,
    "power": tuple(lambda x, y, m=m: (1 + x * x) ** m.tanh(y) for m in (gemm, torch)),
}
KINKED_PAIRS = {
    "minimum": (gemm.minimum, torch.minimum),
    "maximum": (gemm.maximum, torch.maximum),
    "clamp_min": (lambda x, y: gemm.clamp(x, min=y), lambda x, y: torch.clamp(x, min=y)),
    "clamp_max": (lambda x, y: gemm.clamp(x, max=y), lambda x, y: torch.clamp(x, max=y)),
}
ROLES = ["number", "one", "column", "row", "item", "item"]


@dataclasses.dataclass
class Expression:
    """Both functions take the list of accumulators and operands."""

    ours: Callable
    theirs: Callable
    text: str


def combine(name, functions, *parts):
    ours, theirs = functions
    return Expression(
        lambda x: ours(*(part.ours(x) for part in parts)),
        lambda x: theirs(*(part.theirs(x) for part in parts)),
        f"{name}({', '.join(part.text for part in parts)})",
    )


def interleave(a, b):
    return torch.stack(torch.broadcast_tensors(a, b), -1).flatten(-2)


class RandomEpilogue:
    def __init__(self, seed, largest=(70, 150, 24), is_pointwise=False, unit=2):
        """N is a multiple of `unit`."""
        self.pick = pick = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.is_pointwise = is_pointwise
        self.m, self.n, self.k = (pick.randint(1, size) for size in largest)
        self.n += -self.n % unit
        self.batches = pick.choice([((), ())] * 4 + [((2,), ()), ((2, 1), (3,)), ((2,), (2,))])
        self.batch = torch.broadcast_shapes(*self.batches)
        self.weights = pick.choice([1, 1, 2])
        self.shapes = []  # Of the operands, or None for a number.
        count = 1 if is_pointwise else pick.randint(1, 3)
        self.results = [self.result() for _ in range(count)]
        self.function = gemm.fused(self.ours, weights=self.weights)

    def __str__(self):
        sizes = self.batches, self.m, self.n, self.k, self.shapes
        return f"{'; '.join(result.text for result in self.results)} at {sizes}"

    def ours(self, *values):
        results = tuple(result.ours(values) for result in self.results)
        return results[0] if self.is_pointwise else results

    def theirs(self, a, *rest):
        values = [a @ b for b in rest[: self.weights]] + list(rest[self.weights :])
        return [result.theirs(values) for result in self.results]

    def columns(self, width):
        return self.n * 2 ** (width + 1) // 2

    def input(self, position, width=None):
        """With a width, torch's is broadcast to the whole matrix."""

        def theirs(values):
            x = torch.as_tensor(values[position], dtype=torch.float64, device=values[0].device)
            return x if width is None else x.expand(*self.batch, self.m, self.columns(width))

        return Expression(lambda values: values[position], theirs, f"x{position}")

    def operand(self, width, role):
        if len(self.shapes) == 14:
            return self.accumulator(width)
        leading = self.pick.choice([(), self.batch])
        self.shapes.append(
            {
                "number": None,
                "one": (),
                "column": (self.columns(width or 0),),
                "row": (*leading, self.m, 1),
                "item": (*leading, self.m, self.columns(width or 0)),
            }[role]
        )
        return self.input(self.weights + len(self.shapes) - 1, width)

    def accumulator(self, width):
        if width == 0:
            return self.input(self.pick.randrange(self.weights), 0)
        return self.shuffled(width, 0, self.accumulator)

    def shuffled(self, width, other, make):
        if other < width:
            return combine("interleave", (gemm.interleave, interleave), make(other), make(other))
        i = self.pick.randrange(2)
        return combine(
            f"pairs{i}", (lambda x: gemm.pairs(x)[i], lambda x: x[..., i::2]), make(other)
        )

    def exact(self, width):
        """It depends on an accumulator, which fixes its width."""
        if self.pick.random() < 0.4:
            return self.accumulator(width)
        operand = self.operand(width, self.pick.choice(ROLES))
        return combine("add", SMOOTH_PAIRS["add"], self.accumulator(width), operand)

    def condition(self, width):
        if self.is_pointwise or self.pick.random() < 0.6:
            return combine("less", (lambda x, y: x < y,) * 2, self.exact(width), self.exact(width))

        def theirs(values):
            rows, columns = (
                torch.arange(size, device=values[0].device)
                for size in (self.m, self.columns(width))
            )
            return columns <= 2 * rows[:, None] + 1

        return Expression(lambda _: gemm.column() <= 2 * gemm.row() + 1, theirs, "causal")

    def any(self, width, depth):
        pick, chance = self.pick, self.pick.random()

        def of(table, *parts):
            name = pick.choice(sorted(table))
            return combine(name, table[name], *parts)

        if depth == 0:
            if chance < 0.3:
                return of(KINKED_PAIRS, self.exact(width), self.exact(width))
            return of(KINKED, self.exact(width)) if chance < 0.6 else self.exact(width)
        if chance < 0.35:
            return of(SMOOTH, self.any(width, depth - 1))
        if chance < 0.55:
            return of(
                SMOOTH_PAIRS, self.any(width, depth - 1), self.operand(width, pick.choice(ROLES))
            )
        if chance < 0.75:
            return of(SMOOTH_PAIRS, self.any(width, depth - 1), self.any(width, depth - 1))
        if chance < 0.87 or self.is_pointwise:
            branches = self.any(width, depth - 1), self.any(width, 0)
            return combine("where", (gemm.where, torch.where), self.condition(width), *branches)
        other = 0 if width else pick.choice([-1, 1])
        return self.shuffled(width, other, lambda width: self.any(width, depth - 1))

    def result(self):
        pick = self.pick
        width = 0 if self.is_pointwise else pick.choice([0, 0, 0, -1, 1])
        if self.is_pointwise or pick.random() < 0.5:
            return self.any(width, pick.randint(1, 3))
        axis, keepdims = pick.choice([-1, -2, None]), pick.random() < 0.5

        def reduced():
            name = pick.choice(["sum", "amax", "amin", "logsumexp"])
            functions = (
                lambda x: getattr(gemm, name)(x, axis, keepdims),
                lambda x: getattr(torch, name)(x, axis or (-2, -1), keepdims),
            )
            x = (
                self.exact(width)
                if name in ("amax", "amin")
                else self.any(width, pick.randint(0, 2))
            )
            return combine(f"{name}[{axis}]", functions, x)

        chance = pick.random()
        if chance < 0.25 and len(self.shapes) < 10:
            scale = self.operand(None, pick.choice(["number", "one"]))
            return combine("multiply", SMOOTH_PAIRS["multiply"], reduced(), scale)
        if chance < 0.5:
            return combine("subtract", SMOOTH_PAIRS["subtract"], reduced(), reduced())
        return reduced()

    def integers(self, shape, largest, unit):
        return torch.randint(-largest, largest + 1, shape, generator=self.generator) * unit

    def inputs(self, dtype, device):
        """Most need a gradient, and the matrices have either layout."""
        pick = self.pick

        def laid_out(x):
            return x.mT.contiguous().mT if x.dim() > 1 and pick.random() < 0.4 else x

        def weight():
            values = self.integers((*self.batches[1], self.k, self.n), 2, 0.25)
            return values * (torch.rand(values.shape, generator=self.generator) < 24 / self.k)

        a = self.integers((*self.batches[0], self.m, self.k), 1, 1.0)
        inputs = [
            laid_out(x).to(device, dtype) for x in (a, *(weight() for _ in range(self.weights)))
        ]
        for shape in self.shapes:
            values = laid_out(self.integers(shape or (), 4, 0.5))
            own = pick.choice([dtype, torch.float32])
            inputs.append(values.item() if shape is None else values.to(device, own))
        tensors = [x for x in inputs if torch.is_tensor(x)]
        for x in pick.sample(tensors, 1) + [x for x in tensors if pick.random() < 0.7]:
            x.requires_grad_()
        return inputs


def in_float64(inputs):
    return [
        x.detach().double().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
        for x in inputs
    ]


def assert_close(ours, exact, dtype, what=""):
    """In norm, so that a sum with much cancellation gets the slack of its terms."""
    assert ours.shape == exact.shape, what
    tolerance = 2e-5 if dtype == torch.float32 else 0.02
    error = (ours.double() - exact).norm()
    assert error <= tolerance * (exact.norm() + 0.25 * exact.numel() ** 0.5), what


def assert_same_gradients(results, exact_results, inputs, exact_inputs, dtype, what=""):
    """Some results get a gradient, which is never negative so that sums do not cancel."""
    generator = torch.Generator().manual_seed(0)
    given = [i for i in range(len(results)) if i == 0 or torch.rand((), generator=generator) < 0.7]
    seeds = [torch.randint(5, results[i].shape, generator=generator) / 4 for i in given]
    for outputs in (results, exact_results):
        pairs = [(outputs[i], seed.to(outputs[i])) for i, seed in zip(given, seeds, strict=True)]
        if pairs := [pair for pair in pairs if pair[0].requires_grad]:
            torch.autograd.backward(*zip(*pairs, strict=True))
    for position, (x, exact) in enumerate(zip(inputs, exact_inputs, strict=True)):
        if torch.is_tensor(x) and x.requires_grad:
            expected = torch.zeros_like(exact) if exact.grad is None else exact.grad
            assert x.grad.dtype == x.dtype
            assert_close(x.grad, expected, dtype, f"The gradient of input {position} of {what}")
        elif torch.is_tensor(x):
            assert x.grad is None


def check_random_epilogue(epilogue, dtype, device, **options):
    inputs = epilogue.inputs(dtype, device)
    exact_inputs = in_float64(inputs)
    results, exact = epilogue.function(*inputs, **options), epilogue.theirs(*exact_inputs)
    results = (results,) if epilogue.is_pointwise else results
    for result, expected in zip(results, exact, strict=True):
        assert_close(result, expected, dtype, str(epilogue))
    assert_same_gradients(results, exact, inputs, exact_inputs, dtype, str(epilogue))
