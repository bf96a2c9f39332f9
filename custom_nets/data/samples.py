"""Listing and validating the samples of a data set, and converting them to items for MONAI's data sets."""

import json
import os
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NotRequired, TypedDict

from custom_nets.data.annotations import Annotations
from custom_nets.data.layouts import LAYOUTS, DatasetFiles, PublishedFolds, Sample
from custom_nets.data.layouts.angiograms import LABEL_SCALES
from custom_nets.data.splits import read_split, split_k_fold
from custom_nets.errors import InputError
from custom_nets.io.discovery import list_files, list_images
from custom_nets.io.labels import Classes, read_classes, read_label_map
from custom_nets.io.readers import check_same_size, read_image

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
CUSTOM_DATA_ADVICE = (
    "For your own images and labels, `retina-vessels new NAME --images IMAGES --labels LABELS` writes NAME/split.csv, "
    "which any bundle accepts as --dataset_dir"
)
CHECK_THREAD_COUNT = 8


class DatasetItem(TypedDict):
    """A sample as the first transform of a MONAI data set receives it."""

    image: str
    name: str
    person: str
    label: NotRequired[str]
    annotations: NotRequired[Annotations]


def _unpack_archive(archive: Path, output_directory: Path) -> None:
    try:
        if archive.suffix == ".zip":
            shutil.unpack_archive(archive, output_directory)
        else:
            shutil.unpack_archive(archive, output_directory, filter="data")
    except (OSError, EOFError) as error:
        raise InputError(f"cannot unpack {archive}: {error}") from error


def _list_dataset_files(root: Path, unpack_directory: Path) -> DatasetFiles:
    """List the images under `root`. If there are none, unpack the archives that `root` is or contains."""
    directories = [root.absolute()] if root.is_dir() else []
    paths = list_images(root.absolute()) if root.is_dir() else []
    if not paths:
        for path in sorted(root.iterdir()) if root.is_dir() else [root]:
            if path.name.endswith(ARCHIVE_SUFFIXES):
                _unpack_archive(path, unpack_directory / path.name)
                directories.append(unpack_directory / path.name)
                paths += list_images(unpack_directory / path.name)
    tables = tuple(path for directory in directories for path in list_files(directory) if path.suffix == ".csv")
    return DatasetFiles(root, paths, tables)


def _load_layout(name: str, files: DatasetFiles, fold: int, folds: int | None) -> list[Sample]:
    layout = LAYOUTS[name]
    has_published_folds = isinstance(layout, PublishedFolds)
    if isinstance(layout, PublishedFolds):
        if folds and folds != layout.fold_count:
            raise InputError(f"{name} has {layout.fold_count} published folds, got folds={folds}")
        samples = layout.list_fold_samples(files, fold)
    else:
        samples = layout(files)
    if not samples:
        raise InputError(
            f"{files.root} contains no images with the file layout of the {name} data set. {CUSTOM_DATA_ADVICE}"
        )
    return split_k_fold(samples, fold, folds) if folds and not has_published_folds else samples


def find_samples(
    layout: str, dataset_dir: Path | str, unpack_directory: Path | str, fold: int = 0, folds: int | None = None
) -> list[Sample]:
    """List the samples of a data set.

    Args:
        layout: a key of `LAYOUTS`. With any other name, the samples are read from split.csv.
        dataset_dir: a split.csv, a directory that contains the data set at any depth, an archive of the data set, or
            a directory of such archives.
        unpack_directory: where archives are unpacked.
        fold: the cross-validation fold to test on.
        folds: if set, split the samples into this many folds, unless the data set has published folds.
    """
    root = Path(dataset_dir)
    if not dataset_dir or not root.exists():
        raise InputError(f"--dataset_dir must be the {layout} data or a split.csv; {str(dataset_dir)!r} does not exist")
    if layout in LAYOUTS and root.suffix.lower() != ".csv":
        return _load_layout(layout, _list_dataset_files(root, Path(unpack_directory)), fold, folds)
    if root.is_dir() and not (root / "split.csv").exists():
        raise InputError(f"{root} contains no split.csv. {CUSTOM_DATA_ADVICE}")
    samples = read_split(root / "split.csv" if root.is_dir() else root)
    return split_k_fold(samples, fold, folds) if folds else samples


@lru_cache(maxsize=100_000)  # an experiment with many runs decodes each file once
def _check_files(
    image: Path,
    label: Path | None,
    masks: tuple[Path, ...],
    classes_json: str,
    label_scale: int,
    modification_times: tuple[int, ...],
) -> None:
    pixels = read_image(image).pixels
    if label:
        classes = json.loads(classes_json)
        label_values = read_classes(label, classes)[0] if classes else read_label_map(label, soft=True).values
        if label_values.shape[:2] != (label_scale * pixels.shape[0], label_scale * pixels.shape[1]):
            check_same_size(label, label_values, f"its image {image}", pixels)
    for mask in masks:
        check_same_size(mask, read_label_map(mask).values, f"its image {image}", pixels)


def _check_sample(sample: Sample, classes: Classes | None, label_scale: int) -> None:
    if sample.label or not sample.annotations.is_empty:
        paths = (sample.image, *sample.label_paths)
        modification_times = tuple(path.stat().st_mtime_ns for path in paths if path.exists())
        masks = tuple(sample.annotations.paths)
        _check_files(sample.image, sample.label, masks, json.dumps(classes), label_scale, modification_times)


def check_samples(samples: list[Sample], classes: Classes | None = None, layout: str = "") -> None:
    """Decode every labelled sample, so that a corrupt file or a size mismatch is reported before training starts.

    A label may be larger than its image only by the factor that `LABEL_SCALES` gives for `layout`.
    """
    with ThreadPoolExecutor(CHECK_THREAD_COUNT) as pool:
        list(pool.map(partial(_check_sample, classes=classes, label_scale=LABEL_SCALES.get(layout, 1)), samples))


def _make_items(selected_samples: list[Sample], samples: list[Sample]) -> list[DatasetItem]:
    """`name` includes directories only if the file names of `samples` are not unique."""
    images = {sample.image.resolve() for sample in samples}
    has_unique_names = len({image.name for image in images}) == len(images)
    common_directory = None if has_unique_names else os.path.commonpath(list(images))
    items = []
    for image, label, subject_id, _, annotations in selected_samples:
        name = image.resolve().relative_to(common_directory).as_posix() if common_directory else image.name
        item: DatasetItem = {"image": str(image), "name": name, "person": subject_id}
        if label:
            item["label"] = str(label)
        if annotations != Annotations():
            item["annotations"] = annotations
        items.append(item)
    return items


def select_split(
    samples: list[Sample], part: str, outputs: Collection[str] = (), has_teacher: bool = False
) -> list[DatasetItem]:
    """Return the samples in `part` that have a `label`, or a partial label for one of `outputs`, as items.

    With `has_teacher`, return all samples in `part`. Otherwise a sample with no label of any kind is an error.
    """
    selected_samples = [sample for sample in samples if sample.part == part]
    if not has_teacher:
        for sample in selected_samples:
            if not sample.label and sample.annotations.is_empty:
                advice = "; set --teacher_weights to train on unlabelled images" if part == "train" else ""
                raise InputError(f"{sample.image} has no label{advice}")
        selected_samples = [
            sample for sample in selected_samples if sample.label or sample.annotations.covers_any(outputs)
        ]
    if not selected_samples:
        raise InputError(f"the data set has no images with labels in its {part} part")
    return _make_items(selected_samples, samples)
