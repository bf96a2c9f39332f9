"""Benchmarks of the user-facing commands. Each runs in a new process, on generated files."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks import inputs
from benchmarks.label_server import time_label_server
from custom_nets.networks import PGMamba
from custom_nets.networks.weights import save_weights
from retina_vessels.inference.registry import BUNDLES_DIRECTORY

PHOTOGRAPH_SIZE = (3504, 2336)
ANGIOGRAM_SIZE = (320, 320)
WOIVES_SIZE = (1536, 1280)
GPU_COUNT_FACTOR = 20  # a GPU needs more images for a measurable time
RESUMED_COHORT_SIZE = 10_000

# The child process prints its own peak memory, without its workers'. `getrusage` would include the parent's.
_PRINT_STATUS_AT_EXIT = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read())); "
_CLI_PROGRAM = "from retina_vessels.cli import main; main()"
_MONAI_PROGRAM = "import runpy; runpy.run_module('monai.bundle', run_name='__main__')"
_API_PROGRAM = "import sys, retina_vessels; retina_vessels.segment(sys.argv[1], device=sys.argv[2])"
_TRAINING_STEP_PROGRAM = (
    "import sys, torch; from benchmarks.cases import make_training_step; "
    "make_training_step('pgmamba', (1, 1, *map(int, sys.argv[1:])), torch.device('cpu'), 'default')()"
)

type CommandBenchmark = Callable[[torch.device, Path], str]
"""Takes the device and an empty directory, and returns the formatted result."""


class ResourceUsage(NamedTuple):
    seconds: float
    peak_gib: float


def _time_program(program: str, working_directory: Path, *arguments: object) -> ResourceUsage:
    command = [sys.executable, "-c", _PRINT_STATUS_AT_EXIT + program, *map(str, arguments)]
    start_time = time.perf_counter()
    output = subprocess.run(command, cwd=working_directory, capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - start_time
    peak_kib = int(re.findall(r"VmHWM:\s+(\d+)", output)[0])
    return ResourceUsage(seconds, peak_kib / 2**20)


def format_flags(**overrides: object) -> list[str]:
    return [f"--{key}={value}" for key, value in overrides.items()]


def _time_segment(images: Path, device: torch.device) -> ResourceUsage:
    return _time_program(_CLI_PROGRAM, images.parent, "segment", images, "--out", f"{images}-out", "--device", device)


def _time_bundle_inference(images: Path, device: torch.device) -> ResourceUsage:
    root = BUNDLES_DIRECTORY / "vfgsnet_fundus"
    flags = format_flags(
        config_file=root / "configs/inference.json", bundle_root=root, dataset_dir=images, device=device
    )
    return _time_program(_MONAI_PROGRAM, images.parent, "run", *flags)


def _time_python_api(images: Path, device: torch.device) -> ResourceUsage:
    return _time_program(_API_PROGRAM, images.parent, images, device)


def _time_measure(masks: Path, device: torch.device) -> ResourceUsage:
    return _time_program(_CLI_PROGRAM, masks.parent, "measure", masks, "--out", f"{masks}-out")


def _time_evaluate(labels: Path, device: torch.device) -> ResourceUsage:
    rotated_label = Image.open(labels / "0.png").rotate(0.2)
    predictions = inputs.write_copies(rotated_label, Path(f"{labels}-rotated"), len(list(labels.iterdir())))
    return _time_program(_CLI_PROGRAM, labels.parent, "evaluate", predictions, labels, "--out", f"{labels}-out")


@dataclass(frozen=True)
class CohortBenchmark:
    """Time a command on a small cohort and a large one. The difference gives the time per image."""

    time_command: Callable[[Path, torch.device], ResourceUsage]
    make_image: Callable[[int, int], Image.Image]
    image_size: tuple[int, int]
    large_count: int
    small_count: int = 1

    def __call__(self, device: torch.device, directory: Path) -> str:
        image = self.make_image(*self.image_size)
        small_usage = self.time_command(inputs.write_copies(image, directory / "small", self.small_count), device)
        large_usage = self.time_command(inputs.write_copies(image, directory / "large", self.large_count), device)
        seconds_per_image = (large_usage.seconds - small_usage.seconds) / (self.large_count - self.small_count)
        return (
            f"{self.small_count} in {small_usage.seconds:.1f} s, peak {small_usage.peak_gib:.2f} GiB; "
            f"then {seconds_per_image:.3f} s each to {self.large_count}, peak {large_usage.peak_gib:.2f} GiB"
        )


def time_resumed_cohort(device: torch.device, directory: Path) -> str:
    """Time the rerun of a finished cohort. `measure` has the same results store as `segment`, and is faster."""
    masks = inputs.write_copies(inputs.make_mask(48, 48), directory / "masks", RESUMED_COHORT_SIZE)
    _time_measure(masks, device)
    usage = _time_measure(masks, device)
    return f"{usage.seconds:.1f} s, peak {usage.peak_gib:.2f} GiB"


def measure_step_memory(device: torch.device, directory: Path) -> str:
    """Measure the peak memory of a training step of full-size PG-Mamba on the CPU, as the pixel count doubles."""
    results = []
    for height, width in ((256, 256), (256, 512), (512, 512)):
        usage = _time_program(_TRAINING_STEP_PROGRAM, directory, height, width)
        results.append(f"{height}×{width} {usage.peak_gib:.2f} GiB")
    return "; ".join(results)


def time_first_woives_image(device: torch.device, directory: Path) -> str:
    """Time `segment` with full-size PG-Mamba on one image, including start-up."""
    inputs.make_angiogram(*WOIVES_SIZE).save(directory / "eye.png")
    save_weights(PGMamba(), directory / "model.pt")
    flags = format_flags(out="out", bundle="pgmamba_woives", weights="model.pt", device=device)
    return f"{_time_program(_CLI_PROGRAM, directory, 'segment', 'eye.png', *flags).seconds:.1f} s"


def time_woives_training_step(device: torch.device, directory: Path, fuse: bool) -> str:
    """Time a step of pgmamba_woives under `monai.bundle run`, including augmentation and logging."""
    inputs.write_woives_dataset(directory, *WOIVES_SIZE)
    flags = format_flags(
        config_file=BUNDLES_DIRECTORY / "pgmamba_woives/configs/train.json",
        dataset_dir=directory,
        output_dir=directory / "run",
        epochs=3,
        val_interval=3,
        fuse=fuse,
        device=device,
    )
    _time_program(_MONAI_PROGRAM, directory, "run", "training", *flags)
    first, *_, last = EventAccumulator(str(directory / "run")).Reload().Scalars("train_loss")
    return f"{1e3 * (last.wall_time - first.wall_time) / (last.step - first.step):.1f} ms"


def list_command_benchmarks(device: torch.device) -> dict[str, CommandBenchmark]:
    """Return the benchmarks for `device`, by title."""
    factor = GPU_COUNT_FACTOR if device.type == "cuda" else 1
    segment_photographs = partial(CohortBenchmark, _time_segment, inputs.make_photograph)
    segment_angiograms = partial(CohortBenchmark, _time_segment, inputs.make_angiogram)
    benchmarks: dict[str, CommandBenchmark] = {
        "segment, 3504×2336 photographs": segment_photographs(PHOTOGRAPH_SIZE, 13 * factor),
        "segment, 320×320 angiograms": segment_angiograms(ANGIOGRAM_SIZE, 41 * factor),
        "segment, 11080×7387 photographs": segment_photographs((11080, 7387), 3),
        "segment, 1012×1012 angiograms": segment_angiograms((1012, 1012), 3),
        "segment, a large cohort of angiograms": segment_angiograms(ANGIOGRAM_SIZE, 1000, small_count=100),
        "monai.bundle run, 3504×2336 photographs": CohortBenchmark(
            _time_bundle_inference, inputs.make_photograph, PHOTOGRAPH_SIZE, 7
        ),
        "from Python, 3504×2336 photographs": CohortBenchmark(
            _time_python_api, inputs.make_photograph, PHOTOGRAPH_SIZE, 9
        ),
        "MONAI Label, 3504×2336 photographs": partial(time_label_server, inputs.make_photograph, PHOTOGRAPH_SIZE),
        "MONAI Label, 320×320 angiograms": partial(time_label_server, inputs.make_angiogram, ANGIOGRAM_SIZE),
        "measure, 3504×2336 masks": CohortBenchmark(_time_measure, inputs.make_mask, PHOTOGRAPH_SIZE, 9),
        "evaluate, 3504×2336 pairs": CohortBenchmark(_time_evaluate, inputs.make_mask, PHOTOGRAPH_SIZE, 7),
        f"measure, resuming a finished cohort of {RESUMED_COHORT_SIZE:,}": time_resumed_cohort,
    }
    if device.type == "cuda":
        benchmarks["segment, full-size PG-Mamba"] = time_first_woives_image
        benchmarks["training, full-size PG-Mamba step, fused"] = partial(time_woives_training_step, fuse=True)
    else:
        benchmarks["training, memory of a full-size PG-Mamba step"] = measure_step_memory
    return {f"Command {title}": benchmark for title, benchmark in benchmarks.items()}
