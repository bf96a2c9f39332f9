"""The ids under which MONAI Label knows the files of a directory."""

from pathlib import Path

from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem, list_images

LABELS_DIRECTORY = "labels"


def split_id_and_suffix(name: str) -> tuple[str, str]:
    """Of a file's path from the directory. A DICOM file may have no suffix."""
    file = Path(name)
    suffix = file.name[len(get_image_stem(file) or file.name) :]
    return name.removesuffix(suffix), suffix


def map_ids_to_files(directory: Path) -> dict[str, str]:
    """The images at any depth, without the labels that the server keeps."""
    names_by_id: dict[str, str] = {}
    for name in (path.relative_to(directory).as_posix() for path in list_images(directory)):
        if name.startswith(f"{LABELS_DIRECTORY}/"):
            continue
        if (first := names_by_id.setdefault(split_id_and_suffix(name)[0], name)) != name:
            raise InputError(f"{first} and {name} in {directory} would share one label; rename one")
    return names_by_id
