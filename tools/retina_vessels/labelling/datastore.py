"""MONAI Label's directory of images and labels, for every format that `segment` reads."""

from pathlib import Path

import numpy as np
from monailabel.datastore.local import LocalDatastore

from custom_nets.errors import InputError
from custom_nets.io.discovery import SUFFIXES, VOLUME_SUFFIXES, list_images, mark_output_directory
from custom_nets.io.readers import check_same_size, read_image
from custom_nets.io.writers import convert_to_uint8, write_pixels_png
from custom_nets.utils.atomic import write_atomically
from custom_nets.utils.hashing import hash_json
from retina_vessels.labelling.image_ids import LABELS_DIRECTORY, map_ids_to_files, split_id_and_suffix
from retina_vessels.labelling.model import Json

MAX_CACHED_VIEWS = 32
MAX_DECODER_DIFFERENCE = 1.5  # grey levels on average, between two decoders' pixels for one file


def _is_same_picture(first_path: Path | str, second_path: Path | str) -> bool:
    first, second = (convert_to_uint8(read_image(path).pixels) for path in (first_path, second_path))
    return first.shape[:2] == second.shape[:2] and abs(first.astype(np.int16) - second).mean() <= MAX_DECODER_DIFFERENCE


class Datastore(LocalDatastore):
    """Clients get each image as an upright PNG. They cannot open every format, and would ignore an EXIF rotation.

    The exception is a volume that a client uploaded. It is served as it came, and its masks have its geometry.
    """

    def __init__(self, directory: str, auto_reload: bool) -> None:
        self.directory = Path(directory)
        self.views = Path(directory, ".views")
        super().__init__(directory, extensions=[f"*{suffix}" for suffix in SUFFIXES], auto_reload=auto_reload)
        mark_output_directory(self.directory / LABELS_DIRECTORY)

    def _to_id(self, file: str) -> tuple[str, str]:
        return split_id_and_suffix(file)

    def _list_files(self, path: str, patterns: object) -> list[str]:
        if Path(path) == self.directory:
            return list(map_ids_to_files(self.directory).values())
        return [file.relative_to(path).as_posix() for file in list_images(Path(path))]

    def get_source_path(self, image_id: str) -> Path | None:
        """The image's original file, or None for an unknown id."""
        return Path(uri) if (uri := super().get_image_uri(image_id)) else None

    def _get_upload_path(self, image_id: str, source: Path, suffix: str) -> Path:
        return self.directory / ".uploads" / f"{hash_json([image_id, source.stat().st_mtime_ns])}{suffix}"

    def find_upload(self, image_id: str) -> Path | None:
        """The volume in which a client last sent this image, if one did."""
        source = self.get_source_path(image_id)
        paths = [self._get_upload_path(image_id, source, suffix) for suffix in VOLUME_SUFFIXES] if source else []
        return next(filter(Path.exists, paths), None)

    def add_image(self, image_id: str, image_filename: str, image_info: Json) -> str:
        """An upload never replaces a stored image or its labels. Clients keep their own id, so it is not renamed."""
        parts = Path(image_id).parts
        if not parts or Path(image_id).anchor or parts[0] == LABELS_DIRECTORY or any(part[0] == "." for part in parts):
            raise InputError(f"the image id {image_id!r} must be a visible path inside the directory of images")
        if not (suffix := split_id_and_suffix(Path(image_filename).name)[1]):
            raise InputError(f"an upload's suffix must be one of {', '.join(SUFFIXES)}")
        if not (source := self.get_source_path(image_id)):
            read_image(image_filename)  # raises for a volume or a damaged file
            (source := self.directory / f"{image_id}{suffix}").parent.mkdir(parents=True, exist_ok=True)
            super().add_image(image_id, image_filename, image_info)
        elif not _is_same_picture(source, image_filename):
            raise InputError(f"another image is stored as {image_id!r}; rename the upload")
        if previous_upload := self.find_upload(image_id):
            previous_upload.unlink()
        if suffix.lower() in VOLUME_SUFFIXES:
            upload = self._get_upload_path(image_id, source, suffix.lower())
            write_atomically(upload, Path(image_filename).read_bytes())
        return image_id

    def get_image_uri(self, image_id: str) -> str:
        if not (source := self.get_source_path(image_id)):
            return ""
        if upload := self.find_upload(image_id):
            return str(upload)
        view = self.views / f"{hash_json([str(source), source.stat().st_mtime_ns])}.png"
        if not view.exists():
            views = sorted(self.views.glob("*.png"), key=lambda path: path.stat().st_mtime)
            for stale_view in views[:-MAX_CACHED_VIEWS]:
                stale_view.unlink(missing_ok=True)
            write_pixels_png(view, convert_to_uint8(read_image(source).pixels))
        return str(view)

    def get_image_info(self, image_id: str) -> Json:
        """Without the file's path, which a client on this machine would open instead of the PNG."""
        info = {key: value for key, value in super().get_image_info(image_id).items() if key != "path"}
        suffix = split_id_and_suffix(upload.name)[1] if (upload := self.find_upload(image_id)) else ".png"
        return info and info | {"name": image_id.replace("/", "_") + suffix}

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: Json) -> str:
        """A label that could not be trained on is rejected now, while the client still has it open."""
        if not (source := self.get_source_path(image_id)) or not label_tag.replace("-", "_").isidentifier():
            raise InputError(f"there is no image {image_id!r}, or {label_tag!r} is not a tag")
        check_same_size("the label", read_image(label_filename).pixels, source.name, read_image(source).pixels)
        (self.directory / LABELS_DIRECTORY / label_tag / image_id).parent.mkdir(parents=True, exist_ok=True)
        previous_uri = self.get_label_uri(image_id, label_tag)
        super().save_label(image_id, label_filename, label_tag, label_info)
        if previous_uri and previous_uri != self.get_label_uri(image_id, label_tag):  # it had another suffix
            Path(previous_uri).unlink(missing_ok=True)
        return image_id
