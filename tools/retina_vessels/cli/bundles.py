"""The commands for bundles and their data."""

import json
import os
import shlex
import subprocess
from collections import Counter
from pathlib import Path

from retina_vessels.inference.registry import BUNDLES_DIRECTORY, list_shipped_bundles


def _format_split_sizes(split_sizes: Counter[str]) -> str:
    return f"{split_sizes['train']} images train, {split_sizes['val']} validate and {split_sizes['test']} test"


def format_command(*arguments: object) -> str:
    """Quote a command for the platform's shell. Windows does not accept single quotes."""
    join_arguments = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join_arguments([str(argument) for argument in arguments])


def _format_training_command(bundle: Path, *arguments: object) -> str:
    command = ["python", "-m", "monai.bundle", "run", "training", "--config_file", bundle / "configs/train.json"]
    return format_command(*command, *arguments)


def bundles() -> None:
    """List the bundles that ship, and where they are."""
    for directory in list_shipped_bundles().values():
        description = json.loads((directory / "configs/metadata.json").read_bytes())["description"]
        weights = "with weights" if (directory / "models/model.pt").exists() else "no weights"
        print(f"{directory.name} ({weights})\n  {description}\n  {directory}")


def data(name: str, *, source: str | None = None, out: str | None = None) -> None:
    """Download or adopt an open data set, check it, and write its split.

    Args:
        name: chasedb1, hrf, hrf_av, idrid, stare, drive, rossa, octa_synthetic or woives.
        source: a directory, an archive or an address to take it from, instead of its authors' site.
        out: the directory for it: data/NAME by default.
    """
    from retina_vessels.bundling.catalogue import CATALOGUE
    from retina_vessels.bundling.datasets import fetch_dataset, resolve_dataset_name

    name = resolve_dataset_name(name)
    directory = Path(out or f"data/{name}")
    split_sizes = fetch_dataset(name, directory, source)
    print(f"{directory} is checked: {_format_split_sizes(split_sizes)}, as its split.csv lists.")
    if bundle_name := next((spec.name for spec in CATALOGUE if spec.layout == name), None):
        print(f"To train:\n  {_format_training_command(BUNDLES_DIRECTORY / bundle_name, '--dataset_dir', directory)}")
    else:
        command = _format_training_command(BUNDLES_DIRECTORY / "vfgsnet_anatomy", "--dataset_dir", directory.parent)
        print(f"To train, once {directory.parent} contains both hrf_av and idrid:\n  {command}")


def new(
    name: str,
    *,
    images: str,
    labels: str,
    like: str | None = None,
    classes: str | None = None,
    soft_labels: bool = False,
    table: str | None = None,
    extra_labels: bool = False,
) -> None:
    """Write a bundle that fine-tunes shipped weights on your own images.

    Args:
        name: the bundle's name, which is also its new directory.
        images: a directory or quoted pattern of images.
        labels: a directory or quoted pattern of their labels.
        like: the bundle to start from. By default, the one that `segment` would use.
        classes: such as artery,vein for the values 1 and 2, or artery=red+lime,vein=blue+lime.
        soft_labels: keep the labels' grey values.
        table: a CSV file with each file's person.
        extra_labels: allow labels that have no image.
    """
    from custom_nets.io.labels import parse_classes
    from retina_vessels.bundling.custom_bundle import create_bundle

    directory = Path(name)
    class_values = parse_classes(classes) if classes else None
    split_sizes = create_bundle(directory, images, labels, like, class_values, soft_labels, table, extra_labels)
    print(f"{_format_split_sizes(split_sizes)}. Check the subjects in {directory / 'split.csv'}, then run:")
    print(f"  {_format_training_command(directory)}")
    print(f"  retina-vessels segment IMAGES --out results --bundle {format_command(name)}")


def pack(bundle: str, *, out: str, author: str | None = None) -> None:
    """Write a bundle as a zip to publish, with its SHA-256.

    Args:
        bundle: a shipped bundle's name, or a bundle's directory.
        out: the directory for the zip.
        author: the name to credit in its metadata.
    """
    from retina_vessels.bundling.pack import pack_bundle

    archive = pack_bundle(bundle, Path(out), author)
    print(f"{archive} is ready, and its hash is in {archive}.sha256.")


COMMANDS = (bundles, data, new, pack)
