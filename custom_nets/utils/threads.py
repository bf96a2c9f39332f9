"""Thread pools."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

MAX_THREADS = 16


def get_thread_count() -> int:
    """This process's fraction of the available cores, which torchrun's local processes divide equally."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(max(1, core_count // int(os.environ.get("LOCAL_WORLD_SIZE", 1))), MAX_THREADS)


def run_in_threads(kernel: Callable[..., None], argument_tuples: Iterable[tuple], thread_count: int) -> None:
    """Numba's own pool would be a second OpenMP runtime beside PyTorch's, and is unsafe after a fork."""
    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(lambda arguments: kernel(*arguments), argument_tuples))
