"""Listing image files."""

import os
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from custom_nets.errors import InputError

DICOM_SUFFIXES = (".dcm", ".dicom")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
NRRD_SUFFIXES = (".nrrd",)
VOLUME_SUFFIXES = NIFTI_SUFFIXES + NRRD_SUFFIXES
PILLOW_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2"),
    *(".ppm", ".pgm", ".pbm", ".ppm.gz", ".pgm.gz"),
)
SUFFIXES = PILLOW_SUFFIXES + DICOM_SUFFIXES + VOLUME_SUFFIXES
SYSTEM_FILES = ("thumbs.db", "desktop.ini")
OUTPUT_MARKER = ".retina-vessels-output"  # a directory that contains this file is never searched for inputs
DICOM_HEADER_SIZE = 132


def get_image_stem(path: Path) -> str | None:
    """The file name without its image suffix, or None for a hidden file or one without such a suffix."""
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)
    return None if suffix is None or path.name.startswith(".") else path.name[: -len(suffix)]


def is_bare_dicom(path: Path) -> bool:
    """Whether `path` is a DICOM image without a suffix, such as `IM0001` or one named by its UID."""
    if path.suffix.strip(".0123456789") or path.name.upper() == "DICOMDIR" or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(DICOM_HEADER_SIZE).endswith(b"DICM")


def is_image(path: Path) -> bool:
    return get_image_stem(path) is not None or is_bare_dicom(path)


def mark_output_directory(directory: Path) -> None:
    """Create `directory`, and exclude it from later searches for inputs."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / OUTPUT_MARKER).touch()


def list_files(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files at any depth, sorted, without hidden files, output directories and symbolic link cycles."""
    ancestors |= {directory.resolve()}
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name.lower() in SYSTEM_FILES:
            continue
        if not path.is_dir():
            yield path
        elif not (path.resolve() in ancestors or (path / OUTPUT_MARKER).exists()):
            yield from list_files(path, ancestors)


def list_images(directory: Path) -> list[Path]:
    return list(filter(is_image, list_files(directory)))


def list_named_files(source: str | Path) -> dict[str, Path]:
    """The images of a directory, a glob pattern or one file, by name. Every command lists its inputs through this.

    A name is the path relative to the directory, or otherwise the file name.
    """
    path = Path(source)
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in list_images(path)}
    else:
        matches = [path] if path.exists() else [Path(match) for match in sorted(glob(str(path)))]  # noqa: PTH207
        files = {file.name: file for file in matches}
        if len(files) < len(matches):
            raise InputError(f"{source} matches several files of one name; pass their common directory instead")
    if not files:
        raise InputError(f"{source} contains no images" if path.exists() else f"{source} does not exist")
    return files
