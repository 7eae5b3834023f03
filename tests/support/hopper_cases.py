"""Seeded random calls of the Hopper engine."""

import random

from support.gemm import ACTIVATIONS, E4M3, E5M2, Case


def random_case(seed):
    pick = random.Random(seed)
    while True:
        m, n, k = (round(2 ** pick.uniform(pick.choice([0, 7, 9]), 12.5)) for _ in range(3))
        batches = pick.choice([((), ())] * 5 + [((2,), ()), ((), (3,)), ((2,), (2,))])
        items = m * n * max((1, *batches[0], *batches[1]))
        if items < 6e6 and items * k < 6e9:
            break
    aligned = pick.random() < 0.8
    if aligned:
        m, n, k = m if pick.random() < 0.5 else m + -m % 8, n + -n % 16, k + -k % 16
    dtype, b_dtype = pick.choice(
        [("bfloat16", "")] * 4 + [("float16", ""), (E4M3, ""), (E5M2, E4M3)]
    )
    return Case(
        (m, n, k),
        dtype,
        out=pick.choice(["bfloat16", "float16", "float32", E4M3]),
        orders=pick.choice(["CF", "CF", "CF", "CC", "FC", "FF"]) + pick.choice("CCCF"),
        batches=batches,
        pad=pick.choice([0, 16] if aligned else [0, 1]),
        b_dtype=b_dtype,
        engine="hopper",
        b2=pick.choice(["", "", "", "", "F", "C"]),
        activation=pick.choice(list(ACTIVATIONS)),
    )


RANDOM = [random_case(seed) for seed in range(100)]

# Each of their plans is forced. The sizes are ragged for every tile, and give from one tile to many
# waves. A column-major A needs whole 16-byte columns, or it would be copied.
SIZES = [(21, 1000, 2112), (203, 328, 4208), (1109, 648, 1552), (2213, 2408, 1104)]
WHOLE_COLUMNS = [(m + -m % 8, n, k + 3) for m, n, k in SIZES]
# Low-rank adapters. K is less than a k-block, or an MN-major matrix is less than a box wide.
SHORT_K = [(2213, 2408, 8), (203, 328, 56)]
NARROW = [(1112, 8, 1552), (24, 1000, 1104)]
FORCED = {
    "forward": [
        *(Case(size, per_item="") for size in SIZES + SHORT_K),
        Case((75, 200, 2112), per_item="", batches=((3,), (3,))),
        # Each width of a swapped tile is a loop of its own.
        *(Case((m, 328, 1040), per_item="", plan="swapped") for m in range(3, 256, 8)),
    ],
    "residual": [Case(size, pad=8) for size in SIZES],
    "input gradient": [Case(size, orders="CCC", per_item="") for size in SIZES + SHORT_K + NARROW],
    "weight gradient": [
        Case(size, out="float32", orders="FCC")
        for size in [*WHOLE_COLUMNS, *NARROW, (2216, 2408, 5), (208, 328, 43)]
    ],
    "FP8": [Case(size, E4M3) for size in [*SIZES, (2213, 2408, 16), (203, 328, 112)]],
    "two weights": [Case(size, b2="F") for size in SIZES + SHORT_K],
    "two row-major weights": [Case(size, orders="CCF", b2="C") for size in SIZES + SHORT_K],
    "CUTLASS": [Case(size, engine="cutlass") for size in SIZES],
}

# Swapped, with each layout that can be, a batch of each operand, and rows that are not aligned.
SWAPPED = [
    Case(size, plan="swapped", **options)
    for size in [(45, 3072, 1024), (203, 3336, 520)]
    for options in [{"orders": "CCC"}, {"orders": "CFF"}, {"batches": ((2,), (2,))}, {"pad": 1}]
]
# An (M, N) operand of each item size and order, in each kind of epilogue. One size is odd.
READING = [
    Case(size, out=out, per_item=dtype, per_item_order=order, pad=pad, plan=plan)
    for size, out, pad, plan in [
        ((62, 9002, 2048), "bfloat16", 2, "^64 x .*swapped$"),
        ((203, 3333, 520), "bfloat16", 3, "^104 x .*swapped$"),
        ((203, 1000, 1704), "bfloat16", 0, "slices"),
        ((781, 4104, 144), "float32", 0, "ping-pong"),
    ]
    for dtype in (E4M3, "bfloat16", "float32", "float64")
    for order in "CF"
]

# Run with every array row-major.
SANITIZED = [
    Case((21, 200, 4000), plan="swapped, K split in 8"),
    Case((209, 320, 1880), b2="C", plan="tiles, K split"),
    Case((209, 320, 1880), plan="^112 x .*swapped, in pairs.*K split"),
    Case((209, 320, 1880), plan="pairs.*slices"),
    Case((71, 103, 205), E4M3, "float32", batches=((2,), ())),
    Case((998, 936, 840), out="float32", per_item="", plan="tiles, in fours that share A and B$"),
    Case((781, 4104, 144), per_item="", plan="ping-pong, in pairs"),
]
