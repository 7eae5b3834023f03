"""What the GPU tests ask of each engine. Cases share kernels: CUTLASS's are slow to compile."""

import functools

import numpy as np

from kernlet import gemm
from support.gemm import E4M3, E5M2, Case, random_nvfp4

SMALL, LARGE = (72, 104, 208), (2040, 4088, 208)


def awkward(engine):
    case = functools.partial(Case, engine=engine)
    return [
        *map(case, [(1, 1, 1), (1, 8, 8), (70, 131, 37), (65, 33, 4104), (0, 8, 8), (8, 8, 0)]),
        case(SMALL, pad=8),
        case(SMALL, pad=1),
        case(SMALL, offsets=(1, 0, 0)),
        case(SMALL, offsets=(0, 3, 1)),
        case(SMALL, orders="CFF"),
        case((71, 103, 208), orders="FCF"),
        case(SMALL, batches=((3,), (3,))),
        case(SMALL, batches=((3,), ())),
        case(SMALL, batches=((), (3,))),
        case((9, 11, 13), batches=((2,), (2,))),
        case((2041, 4089, 208)),
    ]


def kinds(engine):
    case = functools.partial(Case, engine=engine)
    return [
        case(SMALL, "float16", "float32", "CCC"),
        case(SMALL, "float16", E4M3, "FFC"),
        case(LARGE, "bfloat16", "float16", "FCC"),
        case(SMALL, "float32", "float32", tf32=True),
        case(SMALL, "float32", "float32", "FCC", tf32=True),
        case((72, 104, 4112), E4M3, "float32", b_dtype=E5M2),
        case((71, 103, 205), E4M3, "float32", "FCC", b_dtype=E5M2),
    ]


CASES = [
    *awkward("hopper"),
    *(case for case in kinds("hopper") if case.dtype != "float32"),
    *awkward("ampere"),
    *kinds("ampere"),
    *awkward("cutlass"),
    *kinds("cutlass"),
    Case(LARGE, E4M3, E5M2, engine="cutlass"),
    Case(SMALL, b2="C", engine="cutlass-sm80"),
    *awkward("cutlass-sm80"),
    *kinds("cutlass-sm80"),
    Case((72, 104, 4112), E4M3, "float32", b_dtype=E5M2, engine="cutlass-sm89"),
    Case(LARGE, E4M3, engine="cutlass-sm89"),
    # Exact float32.
    Case((71, 103, 205), "float32", "float32", batches=((2,), (2,))),
    Case((1030, 1027, 67), "float32", "float32", "FCF"),
]


@gemm.fused
def doubled(acc):
    return 2 * acc


def compile_jobs():
    x, (values, scales) = np.ones((8, 16), "float16"), random_nvfp4(8, 16)
    jobs = [
        functools.partial(product.compile, x, x.T, engine="cutlass")
        for product in (gemm.matmul, doubled)
    ]
    nvfp4 = (values, values.T, scales, scales, 1)
    jobs.append(
        functools.partial(gemm.nvfp4_matmul.compile, *nvfp4, out_dtype="float32", engine="cutlass")
    )
    return [functools.partial(job, arch="sm_90a") for job in jobs + [c.compile for c in CASES]]
