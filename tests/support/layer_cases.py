"""GEMMs with groups, quantised matrices or compound epilogues, checked against float64."""

import dataclasses
import functools
import types

import numpy as np

from kernlet import gemm
from support.gemm import (
    E4M3,
    ForcedCase,
    assert_rounded,
    from_nvfp4,
    map_arrays,
    matrix,
    memory_of,
    random_nvfp4,
)
from support.quantized import FORMATS, PACKED, exact, random_quantized, scales_shape, spread


def simple(m, h):
    return h


def reducing(m, h):
    return h, 2 * h, m.amax(h, -1), m.sum(h, -2), m.logsumexp(h, None)


def paired(m, h):
    even, odd = m.pairs(h)
    return even * odd, m.interleave(h, -h), m.sum(even, -2), m.amin(odd, -1)


def many(m, h):
    return tuple(h + i + (m.row() - m.column()) / 64 for i in range(7))


def quantizing(m, h):
    return m.quantize(h, "fp8-group")


def quantizing_pairs(m, h):
    even, odd = m.pairs(h)
    return m.sum(h, -1), m.quantize(even - odd, "fp8-group"), odd


EPILOGUES = {f.__name__: f for f in (simple, reducing, paired, many, quantizing, quantizing_pairs)}
OUT_DTYPES = {"reducing": ("bfloat16", "float32"), "paired": ("float32", "float16")}


def epilogue(m, kind, *values):
    *sums, bias, gain, per_row, per_item = values
    acc = sums[0] if len(sums) == 1 else sums[0] - 0.5 * sums[1]
    return EPILOGUES[kind](m, (acc * gain + bias) * per_row - per_item)


@functools.cache
def fused(kind, weights):
    def layer(*values):
        return epilogue(gemm, kind, *values)

    return gemm.fused(layer, weights=weights)


def in_numpy(shape):
    def over(function, **options):
        return lambda x, axis: function(x, (-2, -1) if axis is None else axis, **options)

    return types.SimpleNamespace(
        sum=over(np.sum),
        amax=over(np.max, initial=-np.inf),
        amin=over(np.min, initial=np.inf),
        logsumexp=over(_logsumexp),
        pairs=lambda x: (x[..., ::2], x[..., 1::2]),
        interleave=lambda a, b: np.stack([a, b], -1).reshape(*a.shape[:-1], 2 * a.shape[-1]),
        row=lambda: np.arange(shape[-2])[:, None],
        column=lambda: np.arange(shape[-1]),
        quantize=lambda x, _: x,
    )


def _logsumexp(x, axes):
    with np.errstate(divide="ignore"):
        return np.log(np.exp(x).sum(axes))


@dataclasses.dataclass(frozen=True)
class Layer(ForcedCase):
    size: tuple  # M, N and K.
    ends: tuple = ()
    along_k: bool = False
    gather: bool = False  # Some of its indices are out of range.
    a: str = "bfloat16"  # A dtype or a format.
    b: str = "bfloat16"
    orders: str = "CF"
    weights: int = 1
    batch: tuple = ()
    kind: str = "simple"
    engine: str = "auto"
    plan: str = ""

    @property
    def product(self):
        return fused(self.kind, self.weights)

    @property
    def bounds(self):
        """The groups' rows, as they count."""
        rows = self.size[2 if self.along_k else 0]
        ends = np.maximum.accumulate(np.clip(self.ends, 0, rows))
        return list(zip([0, *ends], ends, strict=False))

    def arguments(self):
        (m, n, k), random = self.size, np.random.default_rng(self.size)
        groups = (len(self.ends),) if self.ends else self.batch
        sources = 37 if self.gather else k if self.along_k else m

        def normal(shape, dtype="float32", size=1.0, order="C"):
            if dtype in FORMATS or dtype in PACKED:
                return random_quantized(random, shape, dtype, size, order)
            return matrix(shape, dtype, order, values=size * random.standard_normal(shape))

        def weight():
            shape = (n, sources) if self.along_k else (*groups, n, k)
            order = "C" if self.orders[1] == "F" else "F"
            return normal(shape, self.b, max(k, 1) ** -0.5, order).mT

        a = normal((*self.batch, m if self.along_k else sources, k), self.a, 1, self.orders[0])
        matrices = [a, *(weight() for _ in range(self.weights))]
        if self.ends:
            self._group(matrices, random.integers(-2, sources + 2, k if self.along_k else m))
        batch = groups if self.along_k else self.batch
        operands = [
            normal((*groups, 1, n), "bfloat16"),
            normal((*groups, 1, 1)),
            np.tanh(normal((m, 1))),
            normal((*batch, m, n), "float16"),
        ]
        inputs = (*matrices, *operands)
        outs = tuple(self._out(i, x) for i, x in enumerate(self.exact(inputs)))
        return inputs, {"out": outs if len(outs) > 1 else outs[0], "engine": self.engine}

    def _group(self, matrices, gather):
        """What is in no group must have no effect, so it is NaN."""
        last = self.bounds[-1][1]
        if self.along_k:
            matrices[0][:, last:] = np.nan
        if not self.gather and isinstance(matrices[self.along_k], np.ndarray):
            matrices[self.along_k][last:] = np.nan
        # The ends have a stride, and each kind of index has both dtypes among the cases.
        wide, narrow = ("int64", "int32") if len(self.ends) % 2 else ("int32", "int64")
        ends = np.array(self.ends, wide).repeat(2)[::2]
        matrices[self.along_k] = gemm.Grouped(
            matrices[self.along_k], ends, gather=gather.astype(narrow) if self.gather else None
        )

    def _out(self, index, like):
        if self.kind.startswith("quantizing") and index == int(self.kind != "quantizing"):
            scales = matrix(scales_shape(like.shape, "fp8-group"), "float32", pad=1)
            return gemm.Quantized(matrix(like.shape, E4M3), scales, "fp8-group")
        if like.ndim < 2 + len(self.ends[:1] if self.along_k else self.batch):
            return np.full(like.shape, np.nan, np.float32)
        return matrix(like.shape, OUT_DTYPES.get(self.kind, ("bfloat16",) * 7)[index])

    def exact(self, inputs):
        matrices = [_gathered(x) for x in inputs[: 1 + self.weights]]
        (a, *weights), operands = matrices, [exact(x) for x in inputs[len(matrices) :]]
        if self.along_k:
            sums = [np.stack([a[:, i:j] @ b[i:j] for i, j in self.bounds]) for b in weights]
        elif self.ends:
            owners = np.repeat(range(len(self.ends)), [j - i for i, j in self.bounds])
            parts = list(enumerate(self.bounds))
            sums = [np.concatenate([a[i:j] @ b[g] for g, (i, j) in parts]) for b in weights]
            operands = [x[owners, 0] if x.ndim == 3 else x[: len(owners)] for x in operands]
        else:
            sums = [a @ b for b in weights]
        results = epilogue(in_numpy(sums[0].shape), self.kind, *sums, *operands)
        results = results if isinstance(results, tuple) else (results,)
        missing = self.size[0] - sums[0].shape[-2]
        by_row = {"reducing": (0, 1, 2), "paired": (0, 1, 3)}.get(self.kind, range(7))
        return [
            np.pad(x, [(0, missing)] + [(0, 0)] * (x.ndim - 1)) if missing and i in by_row else x
            for i, x in enumerate(results)
        ]

    def check(self, run):
        inputs, options = self.arguments()
        run(self.call, *inputs, **options)
        self.check_outputs(inputs, options["out"])

    def check_outputs(self, inputs, outs):
        # Tensor cores add FP8 products with fewer bits, and may get a matrix that was rounded.
        is_exact = {self.a, self.b} <= {"bfloat16", "float16", "float32"}
        slack = 2e-4 if is_exact else 2e-3 if self.a == self.b == "int8-row" else 0.04
        outs = outs if isinstance(outs, tuple) else (outs,)
        for out, expected in zip(outs, self.exact(inputs), strict=True):
            if isinstance(out, gemm.Quantized):
                _assert_quantized(out, expected, slack)
            else:
                assert_rounded(
                    out, expected, slack * (30 if out.ndim < 2 or self.kind == "paired" else 2)
                )
        map_arrays(_assert_nothing_else_was_written, outs)


@dataclasses.dataclass(frozen=True)
class Decoding(ForcedCase):
    """Rows of the identity pick weights, which must be exactly those of dequantize()."""

    format: str
    dtype: str
    magnitude: float = 1
    engine: str = "auto"
    plan: str = ""
    product = gemm.matmul

    def arguments(self):
        random = np.random.default_rng(0)
        weights = random_quantized(random, (140, 330), self.format, self.magnitude)
        rows = matrix((66, 330), self.dtype, values=np.eye(330)[::5])
        return (rows, weights.T), {"out": matrix((66, 140), "float32"), "engine": self.engine}

    def check(self, run):
        inputs, options = self.arguments()
        run(self.call, *inputs, **options)
        expected = exact(inputs[1])[::5]
        if self.format == "nvfp4":  # Its factor is applied to the sums.
            np.testing.assert_allclose(options["out"], expected, rtol=1e-6)
        else:
            np.testing.assert_array_equal(
                options["out"], expected.astype(self.dtype).astype("float32")
            )


@dataclasses.dataclass(frozen=True)
class PlainNvfp4(ForcedCase):
    size: tuple
    engine: str = "auto"
    plan: str = ""
    product = gemm.nvfp4_matmul

    def arguments(self):
        m, n, k = self.size
        (a, a_scale), (w, w_scale) = random_nvfp4(m, k), random_nvfp4(n, k)
        # The sign of a scale is ignored, and so is the padding.
        tiles = w_scale.reshape(-1, -(-k // 64), 128, 4)
        tiles[:, 0] *= -1
        tiles[:, -1, :, (k // 16 - 1) % 4 + 1 :] = np.nan
        return (a, w.T, a_scale, w_scale, 0.125), {
            "out": matrix((m, n), "float32"),
            "engine": self.engine,
        }

    def check(self, run):
        inputs, options = self.arguments()
        run(self.call, *inputs, **options)
        a, b, a_scale, b_scale, alpha = inputs
        expected = alpha * from_nvfp4(a, a_scale) @ from_nvfp4(b.T, np.abs(b_scale)).T
        assert_rounded(options["out"], expected, 3e-5)


def _gathered(x):
    if not isinstance(x, gemm.Grouped):
        return exact(x)
    rows = exact(x.matrix)
    if x.gather is None:
        return rows
    is_inside = (x.gather >= 0) & (x.gather < len(rows))
    return np.where(is_inside[:, None], rows[x.gather * is_inside], 0)


def _assert_quantized(out, expected, slack):
    scales = spread(out.scales, expected.shape, "fp8-group")
    assert (
        np.abs(exact(out) - expected) <= np.abs(expected) / 16 + scales / 1024 + 2 * slack
    ).all()
    # Each block uses the format's whole range, unless it is all zeros.
    for first in range(0, expected.shape[-1], 128):
        largest = np.abs(out.values[..., first : first + 128].astype(float)).max(-1)
        is_large = np.abs(expected[..., first : first + 128]).max(-1) > 0.1
        assert (largest[is_large] == 448).all()


def _assert_nothing_else_was_written(out):
    memory = memory_of(out)
    assert np.isnan(memory.astype(np.float32)).sum() == memory.size - out.size
