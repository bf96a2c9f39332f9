"""The process group under `torchrun`. Users' bundles call `join`, `leave` and `rank` by name."""

import os
from collections.abc import Iterable
from datetime import timedelta

import torch
from torch import distributed

PROCESS_GROUP_TIMEOUT = timedelta(days=30)  # effectively none: torchrun stops all processes when one fails


def get_local_device() -> torch.device:
    """Return the GPU of this process's local rank, or the CPU if there is no GPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def resolve_device(name: torch.device | str) -> torch.device:
    """Under torchrun, `cuda` without an index is the GPU of this process's local rank."""
    device = torch.device(name)
    if device == torch.device("cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        return get_local_device()
    return device


def join(device: torch.device | str) -> None:
    """Initialise the process group, with the back end for tensors on `device`."""
    device = resolve_device(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)  # later uses of `cuda` without an index refer to this GPU
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PROCESS_GROUP_TIMEOUT)


def leave() -> None:
    """Wait for all processes, and destroy the group. Exiting while Gloo's threads free tensors aborts the process."""
    distributed.barrier()
    distributed.destroy_process_group()


def broadcast_tensors(tensors: Iterable[torch.Tensor]) -> None:
    """Overwrite `tensors` with the values of rank 0."""
    if get_world_size() > 1:
        for tensor in tensors:
            distributed.broadcast(tensor, 0)


def rank() -> int:
    """Return this process's rank, or 0 without a process group."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of processes, or 1 without a process group."""
    return distributed.get_world_size() if distributed.is_initialized() else 1
