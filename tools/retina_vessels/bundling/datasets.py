"""Downloading, checking and installing the public data sets."""

import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlparse

from custom_nets.data.layouts import Sample
from custom_nets.data.layouts.multi_camera import HRF_DISC_TABLE
from custom_nets.data.samples import check_samples, find_samples
from custom_nets.data.splits import write_split
from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem, list_files


class Source(NamedTuple):
    """The archives of a data set. Without `urls`, `restriction` says why it cannot be downloaded."""

    urls: tuple[str, ...] = ()
    sha256: str | None = None
    restriction: str = ""


_HRF_URL = "https://www5.cs.fau.de/fileadmin/research/datasets/fundus-images/all.zip"
_STARE_URL = "https://cecas.clemson.edu/~ahoover/stare/probing"
SOURCES = {
    "chasedb1": Source(("https://researchinnovation.kingston.ac.uk/files/40659508/CHASEDB1.zip",)),
    "hrf": Source((_HRF_URL,)),
    "hrf_av": Source((_HRF_URL, "https://github.com/rubenhx/av-segmentation/archive/HEAD.zip")),
    "idrid": Source(restriction="needs an account at IEEE DataPort"),
    "stare": Source(tuple(f"{_STARE_URL}/{name}.tar" for name in ("stare-images", "labels-ah", "labels-vk"))),
    "drive": Source(restriction="needs a registration with its authors"),
    "rossa": Source(("https://github.com/nhjydywd/OCTA-FRNet/archive/HEAD.zip",)),
    "octa_synthetic": Source(("https://github.com/aiforvision/OCTA-autosegmentation/archive/HEAD.zip",)),
    "woives": Source(
        ("https://zenodo.org/api/records/21904672/files/WOIVES_v1.0.zip/content",),
        "e921284a2b2dc5348607439ead2b567456f73881a5c79251176d700b91f6c757",
    ),
}
POINT_TABLE_SUFFIXES = ("_Markups.csv", HRF_DISC_TABLE)
TABLE_SUFFIXES = (*POINT_TABLE_SUFFIXES, "fold_split.json")


def _download_archives(name: str, urls: tuple[str, ...], download_directory: Path) -> None:
    from monai.apps import download_url

    if not urls:
        raise InputError(f"{name} {SOURCES[name].restriction}; download it, and pass it as --source")
    for url in urls:
        archive = download_directory / Path(urlparse(url).path.removesuffix("/content")).name
        try:
            download_url(url, archive, hash_val=SOURCES[name].sha256, hash_type="sha256")
        except (OSError, RuntimeError, ValueError) as error:
            advice = f"Fetch {' and '.join(urls)} by hand, and pass the file or its directory as --source"
            raise InputError(f"cannot download {name}: {error}. {advice}") from error


def _find_dataset_root(samples: list[Sample], sample_paths: set[Path]) -> Path:
    """The deepest directory that contains the samples' files and, if they have point labels, a table of those."""
    has_points = any(sample.annotations.points for sample in samples)
    return next(
        directory
        for directory in samples[0].image.parents
        if all(path.is_relative_to(directory) for path in sample_paths)
        and (not has_points or any(path.name.endswith(POINT_TABLE_SUFFIXES) for path in list_files(directory)))
    )


def _copy_dataset(samples: list[Sample], output_directory: Path) -> None:
    """Copy the samples, their other observers' labels and field masks, and the layout's tables, but no other file."""
    sample_paths = {path for sample in samples for path in (sample.image, *sample.label_paths)}
    root = _find_dataset_root(samples, sample_paths)
    prefixes = tuple(f"{get_image_stem(sample.image)}{separator}" for sample in samples for separator in "_.")
    for path in list_files(root):
        is_companion = get_image_stem(path) and (path.name.startswith(prefixes) or "_manual2" in path.name)
        if path in sample_paths or is_companion or path.name.endswith(TABLE_SUFFIXES):
            destination = output_directory / path.relative_to(root)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, destination)


def _install_dataset(name: str, source: str | None, output_directory: Path) -> list[Sample]:
    """Write to a temporary directory and rename it, so that `output_directory` is either complete or absent."""
    if output_directory.exists() and (output_directory.is_file() or any(output_directory.iterdir())):
        raise InputError(
            f"{output_directory} is not empty; choose another --out, or adopt it with --source {output_directory}"
        )
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fetching-", dir=output_directory.parent) as temporary_directory:
        download_directory, unpack_directory, staging_directory = (
            Path(temporary_directory, directory_name) for directory_name in ("download", "unpacked", "dataset")
        )
        if not source or urlparse(source).scheme in ("http", "https"):
            _download_archives(name, (source,) if source else SOURCES[name].urls, download_directory)
            source = str(download_directory)
        elif not Path(source).exists():
            raise InputError(f"{source} does not exist")
        source_samples = find_samples(name, source, unpack_directory)
        check_samples(source_samples, layout=name)
        _copy_dataset(source_samples, staging_directory)
        samples = find_samples(name, staging_directory, unpack_directory)
        write_split(staging_directory / "split.csv", samples)
        if output_directory.exists():  # Windows cannot replace an empty directory
            output_directory.rmdir()
        staging_directory.replace(output_directory)
    return samples


def _adopt_dataset(name: str, directory: Path) -> list[Sample]:
    samples = find_samples(name, directory, directory / "unpacked")
    check_samples(samples, layout=name)
    if not (directory / "split.csv").exists():
        write_split(directory / "split.csv", samples)
    return samples


def resolve_dataset_name(name: str) -> str:
    """Return the key of `SOURCES` that equals `name` apart from case, underscores and hyphens."""
    for key in SOURCES:
        if key.replace("_", "") == name.lower().replace("_", "").replace("-", ""):
            return key
    raise InputError(f"unknown data set {name}; use {', '.join(SOURCES)}")


def fetch_dataset(name: str, output_directory: Path, source: str | None = None) -> Counter[str]:
    """Ensure that `output_directory` has a checked copy of the data set and a split.csv. Return each part's size."""
    is_in_place = source is not None and Path(source).resolve() == output_directory.resolve()
    if is_in_place or (output_directory / "split.csv").exists():
        samples = _adopt_dataset(name, output_directory)
    else:
        samples = _install_dataset(name, source, output_directory)
    return Counter(sample.part for sample in samples)
