"""Selecting, timing and printing the benchmarks."""

import gc
import platform
import re
import statistics
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from benchmarks import commands
from benchmarks.cases import Workload, make_bundle_inference, make_inference, make_scans, make_training_step
from custom_nets.bundle import choose_device

PGMAMBA_VARIANTS = ("mamba_ssm", "default", "fused")
SCAN_VARIANTS = ("mamba_ssm", "default")
VFGSNET_VARIANTS = ("plain", "default", "fused")
UNFUSED_VFGSNET_VARIANTS = ("plain", "default")


class Benchmark(NamedTuple):
    """A case with the arguments that precede its device and variant. The first variant is the baseline."""

    title: str
    make_workload: Callable[..., Workload]
    arguments: tuple
    variants: tuple[str, ...] = ("default",)


GPU_CASES = [
    Benchmark("PG-Mamba step, 2 × 512×512", make_training_step, ("pgmamba", (2, 1, 512, 512)), PGMAMBA_VARIANTS),
    Benchmark("PG-Mamba step, 3 × 352×416", make_training_step, ("pgmamba", (3, 1, 352, 416)), SCAN_VARIANTS),
    Benchmark("PG-Mamba image, 1536×1280", make_inference, ("pgmamba", (1, 1, 1280, 1536)), PGMAMBA_VARIANTS),
    Benchmark("Scans forward and backward, 2 × 512×512", make_scans, (2, (512, 512), True), SCAN_VARIANTS),
    Benchmark("Scans forward and backward, 5 × 288×416", make_scans, (5, (288, 416), True), SCAN_VARIANTS),
    Benchmark("Scans forward, 20 × 512×512", make_scans, (20, (512, 512), False), SCAN_VARIANTS),
    Benchmark("Scans forward, 7 × 288×416", make_scans, (7, (288, 416), False), SCAN_VARIANTS),
    Benchmark("VFGS-Net step, 16 × 256×256", make_training_step, ("vfgsnet", (16, 3, 256, 256)), VFGSNET_VARIANTS),
    Benchmark("VFGS-Net image, 1024×1024", make_inference, ("vfgsnet", (1, 3, 1024, 1024)), UNFUSED_VFGSNET_VARIANTS),
    Benchmark("VFGS-Net image, 1792×1283", make_inference, ("vfgsnet", (1, 3, 1283, 1792)), UNFUSED_VFGSNET_VARIANTS),
]
CPU_CASES = [
    Benchmark("PG-Mamba tile, 512×512", make_inference, ("pgmamba", (1, 1, 512, 512))),
    Benchmark("PG-Mamba step, 1 × 512×512", make_training_step, ("pgmamba", (1, 1, 512, 512))),
    Benchmark("PG-Mamba tile, 352×288", make_inference, ("pgmamba", (1, 1, 288, 352))),
    Benchmark("PG-Mamba step, 1 × 352×288", make_training_step, ("pgmamba", (1, 1, 288, 352))),
    Benchmark("VFGS-Net image, 1024×1024", make_inference, ("vfgsnet", (1, 3, 1024, 1024)), UNFUSED_VFGSNET_VARIANTS),
    Benchmark("VFGS-Net image, 700×605", make_inference, ("vfgsnet", (1, 3, 605, 700)), UNFUSED_VFGSNET_VARIANTS),
]
BUNDLE_CASES = [
    Benchmark("vfgsnet_fundus network, 1024×1024", make_bundle_inference, ("vfgsnet_fundus", (1, 3, 1024, 1024))),
    Benchmark("pgmamba_rossa network, 320×320", make_bundle_inference, ("pgmamba_rossa", (1, 1, 320, 320))),
]


def _measure_milliseconds(workload: Workload, device: torch.device) -> float:
    warm_up_count, repeat_count = (4, 9) if device.type == "cuda" else (1, 3)
    times = []
    for _ in range(warm_up_count + repeat_count):
        start_time = time.perf_counter()
        workload()
        torch.get_device_module(device).synchronize()
        times.append(1e3 * (time.perf_counter() - start_time))
    return statistics.median(times[warm_up_count:])


def _print_timings(benchmark: Benchmark, device: torch.device) -> None:
    title, make_workload, arguments, variants = benchmark
    baseline = None
    for variant in variants:
        if variant == "mamba_ssm" and not find_spec(variant):
            print(f"| {title} | {variant} | not installed | | |")
            continue
        gc.collect()
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        milliseconds = _measure_milliseconds(make_workload(*arguments, device, variant), device)
        baseline = milliseconds if variant == variants[0] else baseline
        speedup = f"{baseline / milliseconds:.1f}×" if baseline and variant != variants[0] else ""
        memory = f"{torch.cuda.max_memory_allocated() / 2**30:.1f}" if device.type == "cuda" else ""
        print(f"| {title} | {variant} | {milliseconds:.1f} | {speedup} | {memory} |", flush=True)


def run_benchmarks(only: str = "", device: str | None = None) -> None:
    """Run the benchmarks whose title matches `only`. The last ones, titled `Command`, time whole commands."""
    selected_device = choose_device(device)
    is_gpu = selected_device.type == "cuda"
    hardware = (
        torch.cuda.get_device_name(selected_device)
        if is_gpu
        else f"{platform.machine()}, {torch.get_num_threads()} threads"
    )
    print(
        f"{hardware}; torch {torch.__version__}\n\n| Case | Variant | ms | Speed-up | GPU GiB |\n|---|---|---|---|---|"
    )
    for benchmark in (GPU_CASES if is_gpu else CPU_CASES) + BUNDLE_CASES:
        if re.search(only, benchmark.title):
            _print_timings(benchmark, selected_device)
    for title, command in commands.list_command_benchmarks(selected_device).items():
        if re.search(only, title):
            with TemporaryDirectory() as directory:
                print(f"{title}: {command(selected_device, Path(directory))}", flush=True)
