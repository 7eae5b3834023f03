"""Rank 0 sends a launcher to all ranks, which compile it once in all.

torchrun --standalone --nproc-per-node 4 examples/torchrun_ranks.py
"""

import os
from pathlib import Path

import torch
import torch.distributed as dist

import kernlet as kl

N = 4096


def main() -> None:
    dist.init_process_group("gloo")  # NCCL would refuse ranks that share a GPU.
    rank, gpus = dist.get_rank(), torch.cuda.device_count()
    device = f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else "cpu"
    parcel = [None]
    if rank == 0:
        axpy = kl.Kernel.from_file(Path(__file__).parent / "kernels/axpy.cu", "axpy")
        parcel = [axpy[kl.cdiv(N, 256), 256]]
    x, y = torch.arange(N, dtype=torch.float32, device=device), torch.ones(N, device=device)
    dist.broadcast_object_list(parcel)

    parcel[0](float(rank), x, y, N)
    torch.testing.assert_close(y, rank * x + 1)
    totals = torch.tensor(kl.cache.stats())
    dist.all_reduce(totals)
    if rank == 0:
        print(f"{dist.get_world_size()} ranks on {device} gave the right result.", end=" ")
        print(f"Compiles: {totals[0]}; read from the cache: {totals[1]}.")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
