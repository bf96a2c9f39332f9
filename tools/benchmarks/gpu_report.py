"""Run every CUDA path, and print a Markdown table for a bug report: `python -m benchmarks.gpu_report`"""

import argparse
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image
from skimage.data import retina
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks import inputs
from benchmarks.commands import format_flags
from custom_nets.data.layouts import Sample
from custom_nets.data.splits import write_split
from custom_nets.errors import FallbackWarning
from custom_nets.io.labels import read_label
from custom_nets.io.writers import write_png
from custom_nets.metrics.overlap import compute_overlap_scores
from retina_vessels.inference.registry import BUNDLES_DIRECTORY

TEST_DIRECTORIES = [f"tests/custom_nets/{name}" for name in ("ops", "blocks", "networks", "engines")]
FALLBACK_PATTERN = re.compile(f"{FallbackWarning.__name__}: (.*)")
MIN_DICE_WITH_CPU = 0.97
MIN_VALIDATION_DICE = 0.6  # a mask of all pixels scores under 0.3
MAX_CELL_LENGTH = 300

type Check = Callable[[Path], str]
"""Takes an empty directory, and returns its findings or raises."""


def run_python(*arguments: object) -> tuple[str, list[str]]:
    """Return the last line of a command's output, and its warnings about a disabled optimisation."""
    process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if process.returncode:
        print(process.stdout, process.stderr, file=sys.stderr)
        raise RuntimeError((process.stderr.strip() or process.stdout.strip()).rpartition("\n")[2])
    return process.stdout.strip().rpartition("\n")[2], sorted(set(FALLBACK_PATTERN.findall(process.stderr)))


def _describe_dice(title: str, dice: float, min_dice: float, fallbacks: list[str]) -> str:
    description = "; ".join([f"{title} {dice:.4f}", *fallbacks])
    if not dice >= min_dice:
        raise RuntimeError(f"{description}; expected at least {min_dice}")
    return description


def run_gpu_tests(directory: Path) -> str:
    return run_python("-m", "pytest", "--quiet", *TEST_DIRECTORIES)[0]


def check_training(bundle: str, image: Image.Image, device: str, step_count: int, directory: Path) -> str:
    """Train from scratch on the shipped weights' mask of one image, and validate on a copy of that image."""
    write_png(directory / "label.png", inputs.segment_image(image, device="cpu")[1])
    samples = [Sample(directory / f"{part}.png", directory / "label.png", part, part) for part in ("train", "val")]
    for sample in samples:
        image.save(sample.image)
    write_split(directory / "split.csv", samples)
    flags = format_flags(
        config_file=BUNDLES_DIRECTORY / bundle / "configs/train.json",
        dataset_dir=directory / "split.csv",
        output_dir=directory / "run",
        device=device,
        epochs=1,
        steps_per_epoch=step_count,
        fuse=device != "cpu",
    )
    _, fallbacks = run_python("-m", "monai.bundle", "run", "training", *flags)
    dice = EventAccumulator(str(directory / "run")).Reload().Scalars("val_dice")[-1].value
    return _describe_dice(f"validation Dice after {step_count} steps", dice, MIN_VALIDATION_DICE, fallbacks)


def check_segment(image: Image.Image, device: str, worker_count: int, directory: Path) -> str:
    """Compare the masks of three copies of `image`, which can share a batch, with the CPU's mask."""
    paths = sorted(inputs.write_copies(image, directory / "images", 3).iterdir())
    expected = inputs.segment_image(Image.open(paths[0]), device="cpu")[1]
    flags = ["--out", directory / "out", "--device", device, "--workers", worker_count]
    _, fallbacks = run_python("-m", "retina_vessels", "segment", directory / "images", *flags)
    masks = (read_label(directory / f"out/masks/{path.name}.png") for path in paths)
    dice = min(compute_overlap_scores(mask, expected)["dice"] for mask in masks)
    return _describe_dice("Dice with the CPU's mask", dice, MIN_DICE_WITH_CPU, fallbacks)


def list_checks(device: str, step_count: int) -> dict[str, Check]:
    photograph, angiogram = Image.fromarray(retina()), inputs.make_angiogram(inputs.SCAN_SIZE, inputs.SCAN_SIZE)
    checks: dict[str, Check] = {"Unit tests": run_gpu_tests}
    for bundle, image in (("vfgsnet_fundus", photograph), ("pgmamba_rossa", angiogram)):
        checks[f"Training {bundle}"] = partial(check_training, bundle, image, device, step_count)
    for name, image in (("photographs", photograph), ("angiograms", angiogram)):
        for worker_count in (0, 2):
            checks[f"Segmenting {name}, {worker_count} workers"] = partial(check_segment, image, device, worker_count)
    return checks


def print_report(checks: Mapping[str, Check]) -> bool:
    """Print a row for each check, also after a failure, and return whether all passed."""
    print("| Check | Result | Seconds | Findings |\n|---|---|---|---|", flush=True)
    failure_count = 0
    for title, check in checks.items():
        start_time = time.perf_counter()
        with TemporaryDirectory() as directory:
            try:
                result, findings = "passed", check(Path(directory))
            except Exception as error:
                result, findings = "**failed**", f"{type(error).__name__}: {error}"
                failure_count += 1
        cell = " ".join(findings.split())[:MAX_CELL_LENGTH].replace("|", r"\|")
        print(f"| {title} | {result} | {time.perf_counter() - start_time:.0f} | {cell} |", flush=True)
    return not failure_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=200, help="of each training run")
    parser.add_argument("--only", default="", help="a pattern for the checks' titles")
    arguments = parser.parse_args()
    hardware = platform.machine()
    if arguments.device != "cpu":
        if not torch.cuda.is_available():
            sys.exit("error: PyTorch finds no CUDA GPU")
        hardware = f"{torch.cuda.get_device_name(arguments.device)}, CUDA {torch.version.cuda}"
    print(f"{hardware}; torch {torch.__version__}; Python {platform.python_version()}; {platform.system()}\n")
    checks = list_checks(arguments.device, arguments.steps)
    sys.exit(not print_report({title: check for title, check in checks.items() if re.search(arguments.only, title)}))


if __name__ == "__main__":
    main()
