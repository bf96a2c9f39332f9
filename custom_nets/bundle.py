"""The functions that a bundle's `$` expressions and its script call. Users' bundles depend on their names."""

import argparse
import copy
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from monai.utils import str2bool
from torch import nn

from custom_nets import overrides, processes, workflow
from custom_nets.data.layouts import Sample
from custom_nets.data.samples import DatasetItem, check_samples, find_samples, select_split
from custom_nets.errors import InputError
from custom_nets.io.discovery import list_images
from custom_nets.io.labels import Classes
from custom_nets.networks.inference import optimize_for_inference
from custom_nets.networks.weights import load_weights
from custom_nets.utils.bundle_root import find_bundle_weights

# Every bundle's config imports this module, and MONAI's command offers no other place to handle an exception.
if workflow.is_monai_command():
    workflow.install_exception_hook()


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device `name`. By default, return this process's CUDA GPU, or the CPU if there is none."""
    try:
        device = processes.resolve_device(name or processes.get_local_device())
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {name!r} cannot be used: {str(error).splitlines()[0]}") from error


def trained_network(
    network: nn.Module, weights: str | None, bundle_root: str, name: str, device: str | torch.device
) -> nn.Module:
    """Load `weights`, or by default the weights of the bundle `name`, and optimise the network for inference."""
    load_weights(network, weights or find_bundle_weights(bundle_root, name))
    return optimize_for_inference(network, choose_device(device))


def network_to_train(network: nn.Module, initial_weights: str | None, device: str | torch.device) -> nn.Module:
    """Load `initial_weights` if given, and move the network to `device`."""
    if initial_weights:
        load_weights(network, initial_weights, resize_head=True)
    return network.to(choose_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_teacher(network: nn.Module, weights: str | None, device: str | torch.device) -> nn.Module | None:
    """Return a copy of `network` with `weights`, in evaluation mode, or None without weights."""
    if not weights:
        return None
    teacher = load_weights(copy.deepcopy(network), weights).eval()
    return teacher.to(choose_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]


def list_outputs(classes: Collection[str] | None, landmarks: Collection[str] | None) -> list[str]:
    """Return the names of the network's output channels: the classes, then the other landmarks."""
    return list(dict.fromkeys([*(classes or ["vessel"]), *(landmarks or ())]))


def checked_samples(
    layout: str, dataset_dir: str, output_dir: str, fold: int, folds: int | None, classes: Classes | None
) -> list[Sample]:
    """List the samples of a data set, and check that every file can be decoded."""
    unpack_directory = Path(output_dir) / f".unpacked-{processes.rank()}"
    samples = find_samples(layout, str(dataset_dir), unpack_directory, fold, folds)
    check_samples(samples, classes, layout)
    return samples


def items(
    samples: list[Sample], part: str, outputs: Collection[str] = (), teacher_weights: str | None = None
) -> list[DatasetItem]:
    """Return the samples in `part` as items for a MONAI data set. See `select_split`."""
    return select_split(samples, part, outputs, has_teacher=bool(teacher_weights))


def names(items: Sequence[DatasetItem]) -> list[str]:
    """Return identifiers of `items` that do not depend on the location of the data set."""
    return [item.get("name", item["image"]) for item in items]


def images_to_segment(dataset_dir: str, output_dir: str) -> list[dict[str, str]]:
    """List the image file `dataset_dir`, or the images under that directory except those under `output_dir`."""
    source = Path(str(dataset_dir))  # Fire parses a name such as 2024 as a number
    if source.is_file():
        return [{"image": str(source), "name": source.name}]
    if not dataset_dir or not source.is_dir():
        raise InputError(f"--dataset_dir must be an image or a directory of images; {dataset_dir!r} does not exist")
    output_directory = Path(output_dir).resolve()
    if source.resolve().is_relative_to(output_directory):
        raise InputError(f"--output_dir {output_dir} contains the input images; use a separate directory")
    paths = [path for path in list_images(source) if not path.resolve().is_relative_to(output_directory)]
    if not paths:
        raise InputError(f"{source} contains no images")
    return [{"image": str(path), "name": path.relative_to(source).as_posix()} for path in paths]


def start_training(seed: int, deterministic: bool) -> None:
    """Validate the overrides, seed the weight initialisation, and select the deterministic or the fastest kernels."""
    if initializing := overrides.find_initializing_workflow():
        overrides.normalize_overrides(*initializing)
    torch.manual_seed(seed)
    if str2bool(str(deterministic or False)):  # this argument was resolved before the overrides were normalised
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.benchmark = not torch.are_deterministic_algorithms_enabled()


def inference_command(bundle_root: Path) -> None:
    """Run the command line of a bundle's scripts/inference.py. Invalid input exits with status 2."""
    parser = argparse.ArgumentParser(description=f"Segment vessels with {bundle_root.name}.")
    parser.add_argument("dataset_dir", metavar="IMAGES", help="an image, or a directory of images")
    parser.add_argument("output_dir", metavar="OUTPUT_DIR", help="the directory for the masks")
    parser.add_argument("--weights", help="a weights file to use instead of the bundle's")
    arguments = vars(parser.parse_args())
    try:
        workflow.run_bundle([bundle_root / "configs/inference.json"], bundle_root=str(bundle_root), **arguments)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")
