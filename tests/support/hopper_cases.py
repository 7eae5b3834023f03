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

# By the plan that they get. Only a 16-bit output lets the operands be swapped, so with both kinds
# of output they have every tile. With an (M, N) operand, some get other plans.
SPLIT = [(4, 64, 928), (209, 320, 3880), (65, 736, 3552), (30, 8, 1920), (19, 8, 3520)]
PAIRED = [
    *[(112, 7744, 3960), (589, 400, 4888), (1476, 1000, 2072), (1998, 936, 1840)],
    *[(1093, 2016, 1704), (458, 6704, 2952), (513, 3464, 3744), (2847, 1440, 2344)],
]
ALONE = [(6, 4480, 64), (428, 3632, 8), (539, 10192, 128), (1173, 2768, 1376), (5926, 368, 1048)]
PING_PONG = [(781, 4104, 144), (1498, 3232, 896), (6646, 912, 200)]
PLANNED = [
    Case(size, out=out, engine="hopper", per_item=per_item)
    for size in [*SPLIT, *PAIRED, *ALONE, *PING_PONG, (409, 8024, 5000)]
    for out in ("bfloat16", "float32")
    for per_item in ("", "float16")
]
# Swapped, with each layout that can be, a batch of each operand, and rows that are not aligned.
PLANNED += [
    Case(size, engine="hopper", **options)
    for size in [(45, 3072, 1024), (203, 3336, 520)]
    for options in [{"orders": "CCC"}, {"orders": "CFF"}, {"batches": ((2,), (2,))}, {"pad": 1}]
]
# An (M, N) operand of each item size and order, on swapped tiles and others. One size is odd.
READING = [
    Case(size, out=out, engine="hopper", per_item=dtype, per_item_order=order, pad=pad)
    for size, out, pad in [
        ((62, 9002, 2048), "bfloat16", 2),
        ((203, 3333, 520), "bfloat16", 3),
        ((1093, 2016, 1704), "bfloat16", 0),
        ((781, 4104, 144), "float32", 0),
    ]
    for dtype in (E4M3, "bfloat16", "float32", "float64")
    for order in "CF"
]

# Run with every array row-major: two that split K, a copied one, two in pairs, and ping-pong.
SANITIZED = [
    Case((21, 200, 4000)),
    Case((209, 320, 1880), b2="C"),
    Case((71, 103, 205), E4M3, "float32", batches=((2,), ())),
    Case(PAIRED[3], out="float32", per_item=""),
    Case(PAIRED[2]),
    Case(PING_PONG[0], per_item=""),
]
