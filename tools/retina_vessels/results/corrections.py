"""Keeping the user's edits to masks and to results.csv.

An edited mask is copied to `corrections/`, where nothing is ever deleted, and from then on replaces the network's
output. Its file name contains its image's hash, so that it never applies to another image of the same name.
"""

import csv
from collections.abc import Collection
from pathlib import Path

import numpy as np

from custom_nets.errors import InputError
from custom_nets.io.csv_files import detect_delimiter, unescape_cell
from custom_nets.io.discovery import mark_output_directory
from custom_nets.utils.atomic import write_atomically
from custom_nets.utils.hashing import hash_file
from retina_vessels.results.records import StoredRecord
from retina_vessels.results.schema import CLASS_DIRECTORY, CLASS_PREFIX, get_output_directory
from retina_vessels.types import Row

CORRECTIONS_DIRECTORY = "corrections"
HASH_LENGTH = 8


def _get_correction_path(output_directory: Path, column: str, name: str, content: str | None) -> Path:
    directory = output_directory / CORRECTIONS_DIRECTORY / str(get_output_directory(column))
    return directory / f"{name}.{str(content)[:HASH_LENGTH]}.png"


def _keep_copy(output_directory: Path, path: Path, copy: Path) -> None:
    if not copy.exists() or copy.stat().st_mtime_ns < path.stat().st_mtime_ns:
        mark_output_directory(output_directory / CORRECTIONS_DIRECTORY)
        write_atomically(copy, path.read_bytes())


def _differs_from_row(path: Path, row: Row) -> bool:
    """Whether a vessel mask's area is not the one that was measured, or it can no longer be read."""
    from custom_nets.io.labels import read_label  # a finished cohort resumes without OpenCV and Pillow

    try:
        area = np.count_nonzero(read_label(path))
    except InputError:
        return True
    return area != round(float(row["vessel_density"] or 0) * float(row["field_area_px"] or 0))


def _list_edited_columns(output_directory: Path, stored: StoredRecord, record_path: Path) -> list[str]:
    if not stored.masks and stored.row["bundle"]:  # from 0.1.0, which recorded no hashes
        path = output_directory / str(stored.row["mask"])
        is_newer = path.exists() and path.stat().st_mtime_ns > record_path.stat().st_mtime_ns
        return ["mask"] if is_newer and _differs_from_row(path, stored.row) else []
    edited = []
    for column, (modified_ns, sha256) in stored.masks.items():
        path = output_directory / str(stored.row[column])
        if path.exists() and path.stat().st_mtime_ns != modified_ns and hash_file(path) != sha256:
            edited.append(column)
    return edited


def keep_edited_masks(output_directory: Path, stored: StoredRecord, record_path: Path) -> None:
    """Copy each mask that changed after it was written to `corrections/`."""
    for column in _list_edited_columns(output_directory, stored, record_path):
        copy = _get_correction_path(output_directory, column, stored.name, stored.content)
        _keep_copy(output_directory, output_directory / str(stored.row[column]), copy)


def list_correction_columns(output_directory: Path) -> list[str]:
    """The columns for which `corrections/` has a directory."""
    directory = output_directory / CORRECTIONS_DIRECTORY
    columns = ["mask", *(CLASS_PREFIX + path.name for path in sorted(directory.glob(f"{CLASS_DIRECTORY}/*")))]
    return [column for column in columns if (directory / str(get_output_directory(column))).is_dir()]


def find_corrections(
    output_directory: Path, columns: Collection[str], name: str, content: str | None
) -> dict[str, Path]:
    """The corrected masks of the image with this name and hash, by column."""
    paths = {column: _get_correction_path(output_directory, column, name, content) for column in columns}
    return {column: path for column, path in paths.items() if path.exists()}


def keep_edited_table(output_directory: Path, table: Path, written_sha256: str | None) -> None:
    """Copy results.csv or another summary to `corrections/` if it is not the file that was last written."""
    if (sha256 := hash_file(table)) != written_sha256:
        copy = output_directory / CORRECTIONS_DIRECTORY / f"{table.stem}.{sha256[:HASH_LENGTH]}{table.suffix}"
        _keep_copy(output_directory, table, copy)


def read_added_columns(table: Path, known_columns: Collection[str]) -> dict[str, Row]:
    """The cells of the columns that the user added to results.csv, by `file`."""
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        delimiter = detect_delimiter(file.readline())
        file.seek(0)
        reader = csv.DictReader(file, delimiter=delimiter, restval="")
        headings = reader.fieldnames or []
        added = [heading for heading in headings if heading and unescape_cell(heading) not in known_columns]
        if not added or "file" not in headings:
            return {}
        return {
            unescape_cell(row["file"]): {unescape_cell(heading): unescape_cell(row[heading]) for heading in added}
            for row in reader
        }
