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

# By the plan that they get. Between them they have every tile.
SPLIT = [(4, 64, 928), (209, 320, 3880), (529, 472, 3952), (65, 736, 3552), (134, 1984, 8016)]
SHARING_A = [(112, 7744, 3960)]
SHARING_B = [(589, 400, 4888), (1476, 1000, 2072), (1998, 936, 1840), (1173, 2768, 1376)]
MANY_WAVES = [(6, 4480, 64), (196, 6608, 64), (539, 10192, 128), (3470, 2272, 2600)]
PING_PONG = [(781, 4104, 144), (1498, 3232, 896), (2820, 1808, 1336)]
PLANNED = [
    Case(size, engine="hopper") for size in SPLIT + SHARING_A + SHARING_B + MANY_WAVES + PING_PONG
]

# Run with every array row-major: two that split K, a copied one, both kinds of pair, and ping-pong.
SANITIZED = [
    Case((5, 200, 2000)),
    Case((209, 320, 1880), b2="C"),
    Case((71, 103, 205), E4M3, "float32", batches=((2,), ())),
    *map(Case, [SHARING_B[2], SHARING_A[0], PING_PONG[0]]),
]
