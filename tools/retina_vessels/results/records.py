"""The JSON record of one finished input, from which the table is rebuilt and a run resumes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, cast

from custom_nets.errors import InputError
from custom_nets.utils.hashing import hash_file
from retina_vessels.results.schema import CLASS_PREFIX, OUTPUT_DIRECTORIES, get_output_directory
from retina_vessels.types import Row, Source

FORMAT = 1

type Settings = Mapping[str, object]


def get_bundles(settings: Settings) -> Mapping[str, Mapping[str, str]]:
    """The hashes of each bundle of a run, by name. `measure` has none."""
    return cast("Mapping[str, Mapping[str, str]]", settings.get("bundles", {}))


def hash_source(source: Source) -> str | None:
    """The SHA-256 of a file's or an array's content, or None if it cannot be read."""
    try:
        return hash_file(source) if isinstance(source, Path) else hashlib.sha256(source.tobytes()).hexdigest()
    except OSError:
        return None


def get_source_stamp(source: Source) -> list[object] | None:
    """A value that changes with the source. A file is not read for it."""
    if not isinstance(source, Path):
        return [hash_source(source), *source.shape]
    try:
        status = source.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class StoredRecord:
    """The field names are the file's keys."""

    key: str
    """A hash of all that determines the row."""
    origin: str
    content: str | None
    """The source's hash, which distinguishes a moved file from another of the same name."""
    row: Row
    settings: Settings
    masks: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    """The modification time in ns and the SHA-256 of each mask as it was written, by column. Absent in 0.1.0."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the file is truncated, as after a power failure."""
        try:
            values = json.loads(path.read_bytes())
        except ValueError:
            return None
        if values.pop("format") > FORMAT:
            raise InputError(f"{path.parents[1]} was written by a newer retina-vessels")
        return cls(**values)

    def serialize(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)})

    @property
    def name(self) -> str:
        return str(self.row["file"])

    @property
    def paths(self) -> dict[str, str]:
        """Every file that the row names, by column."""
        columns = (column for column in self.row if column in OUTPUT_DIRECTORIES or column.startswith(CLASS_PREFIX))
        return {column: str(self.row[column]) for column in columns if self.row[column]}

    def list_written_files(self, output_directory: Path) -> dict[str, Path]:
        """Those of `paths` that the store wrote. `measure` also names the user's own mask."""
        paths = {column: (output_directory / path).resolve() for column, path in self.paths.items()}
        return {
            column: path
            for column, path in paths.items()
            if path.is_relative_to((output_directory / str(get_output_directory(column))).resolve())
        }
