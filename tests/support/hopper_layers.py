"""Calls of the Hopper engine with groups, quantised matrices and compound epilogues.

They are small enough for the emulator. The GPU's tests force every plan of each.
"""

from support.layer_cases import Decoding, Layer, PlainNvfp4

# Empty groups, groups of less than a tile and of several, and rows that are in none.
UNEVEN = (0, 3, 3, 270, 271, 340, 340)
# They fall, and pass both the first row and the last.
WILD = (-5, 140, 20, 290, 2**31 - 1, 7)
SIZE, BLOCK_FP8 = (350, 272, 400), {"a": "fp8-group", "b": "fp8-block"}

# Each with the plan that the emulator runs.
LAYERS = [
    Layer(SIZE, UNEVEN, plan="^128 x 256 tiles, in pairs"),
    Layer(SIZE, WILD, orders="CC", plan="ping-pong"),
    Layer(SIZE, UNEVEN, gather=True, weights=2, plan="^128 x 128"),
    Layer(SIZE, UNEVEN, gather=True, kind="paired", plan="^64 x 64"),
    Layer(SIZE, WILD, kind="reducing", plan="^128 x 128"),
    Layer((136, 272, 350), UNEVEN, along_k=True, orders="FC", plan="^128 x 192"),
    Layer((136, 272, 350), WILD, along_k=True, gather=True, orders="FC", plan="ping-pong"),
    Layer((1, 272, 1040), **BLOCK_FP8, plan="K split"),
    Layer(SIZE, **BLOCK_FP8, plan="^128 x 192"),
    Layer(SIZE, UNEVEN, gather=True, **BLOCK_FP8, weights=2, kind="quantizing", plan="^128"),
    Layer(SIZE, UNEVEN, a="int8-row", b="int8-row", plan="^64 x 128"),
    Layer((70, 272, 400), a="fp8-row", b="fp8-row", batch=(2,), plan="^64 x 96"),
    Layer((70, 272, 400), b="fp8-block", kind="many", plan="^64 x 64"),
    Layer((150, 512, 72), kind="quantizing_pairs", plan="^64"),
    Decoding("gptq", "float16", plan="^128 x 256 tiles$"),
    Decoding("gptq-ordered", "bfloat16", plan="^64 x 128 tiles, in pairs"),
    Decoding("int4", "bfloat16", 1e-26, plan="^64 x 128 tiles$"),
    Decoding("int4", "bfloat16", 1e8, plan="^64 x 128 tiles$"),
    Decoding("nvfp4", "float16", plan="^32 x 128 tiles$"),
    PlainNvfp4((9, 272, 1056), plan="^16 x 256 tiles, K split"),
    Layer((24, 272, 2104), b="int4", orders="FF", plan="^32 x 128.*slices"),
    Layer(SIZE, UNEVEN, gather=True, b="mxfp4", kind="paired", plan="^16 x 256"),
    # Each group has several strips, and a last one that is higher or lower.
    Layer((1280, 264, 64), (0, 450, 1270), plan="^64 x 32 tiles$"),
    Layer((70, 272, 400), b="gptq-rows", weights=2, kind="reducing", plan="^64 x 256"),
    # The last stage lacks its second k-block, and holds an earlier one's values instead.
    Layer((70, 72, 2150), **BLOCK_FP8, plan="^64 x 64 tiles$"),
    Layer((350, 72, 300), UNEVEN, gather=True, **BLOCK_FP8, plan="^64 x 32 tiles$"),
    # The ends fall in one run of 32 groups, and reach the last row in another.
    Layer((350, 40, 64), (*range(0, 200, 5), 9, *range(190, 350, 3), 400, 7), plan="^64 x 64"),
    Layer((350, 520, 64), (130, 340), gather=True, plan="^64 x 256 tiles, ping-pong, in pairs"),
]
