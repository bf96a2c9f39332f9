"""The output directory of `segment` and `measure`."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

from custom_nets.errors import InputError
from custom_nets.io.discovery import OUTPUT_MARKER
from custom_nets.utils.atomic import acquire_lock, remove_temporary_files, write_atomically
from custom_nets.utils.hashing import hash_file, hash_json
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.corrections import find_corrections, keep_edited_masks, list_correction_columns
from retina_vessels.results.records import Settings, StoredRecord, get_source_stamp, hash_source
from retina_vessels.results.reviews import drop_decision, update_decisions
from retina_vessels.results.schema import (
    CLASS_DIRECTORY,
    CLASS_PREFIX,
    OUTPUT_DIRECTORIES,
    drop_empty_measurements,
    restore_empty_measurements,
)
from retina_vessels.results.summaries import STATE_DIRECTORY, SUMMARY_FILES, write_summaries
from retina_vessels.types import ARRAY_ORIGIN, ImageRecord, Row, Status


class ResultsStore:
    """Saves each input's files and record as it finishes, so that an interrupted run loses nothing.

    Args:
        settings: all that determines the results besides the inputs, for run.json.
        overlays: also save overlays.
        nifti: also save the masks as NIfTI.
    """

    def __init__(self, path: Path, settings: Settings, overlays: bool = False, nifti: bool = False) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and the results need a directory")
        self.path = path
        self.settings = settings
        self.settings_id = hash_json(settings)
        self.overlays = overlays
        self.nifti = nifti
        self.state_directory = path / STATE_DIRECTORY
        self.subdirectories = [path / name for name in sorted({*OUTPUT_DIRECTORIES.values(), CLASS_DIRECTORY})]
        self.stored: dict[str, StoredRecord] = {}
        self.decisions: dict[str, Row] = {}
        """The review's cell of each image that has one, by name. Known once `open` has exited."""

    def copy_without_records(self) -> Self:
        """A store that saves into the same directory, and is small enough to send to a worker process."""
        store = copy.copy(self)
        store.stored = {}
        return store

    def _check_no_user_files(self, records: Sequence[ImageRecord]) -> None:
        conflicts = [
            directory
            for directory in self.subdirectories
            if directory.exists() and not (directory / OUTPUT_MARKER).exists() and any(directory.iterdir())
        ]
        if not self.state_directory.exists():
            conflicts += [self.path / name for name in SUMMARY_FILES if (self.path / name).exists()]
        if conflicts:
            raise InputError(
                f"{conflicts[0]} is not from an earlier run and could be overwritten; choose another --out"
            )
        for parent in {record.source.parent for record in records if isinstance(record.source, Path)}:
            if any(parent.resolve().is_relative_to(directory.resolve()) for directory in self.subdirectories):
                raise InputError(f"{parent} contains outputs of {self.path}; choose another --out")

    def _check_no_name_collision(self, records: Sequence[ImageRecord]) -> None:
        for record in records:
            stored = self.stored.get(record.name)
            if stored and stored.origin != record.origin and stored.content != hash_source(record.source):
                raise InputError(
                    f"{self.path} contains the results of another {record.name}, from {stored.origin}; "
                    "choose another --out, or pass both inputs' common directory"
                )

    def _load_records(self) -> None:
        for path in self.state_directory.glob("*.json"):
            if stored := StoredRecord.read(path):
                self.stored[stored.name] = stored
                keep_edited_masks(self.path, stored, path)

    def _delete_obsolete_records(self, records: Sequence[ImageRecord], input_directories: Sequence[Path]) -> None:
        """Delete the results of inputs that now have another name, or that have left one of `input_directories`."""
        origins = {record.origin for record in records} - {ARRAY_ORIGIN}
        prefixes = tuple(os.path.join(directory.resolve(), "") for directory in input_directories)  # noqa: PTH118
        for name in self.stored.keys() - {record.name for record in records}:
            origin = self.stored[name].origin
            if origin in origins or (origin.startswith(prefixes) and not Path(origin).exists()):
                self.delete_record(name)

    @contextmanager
    def open(self, records: Sequence[ImageRecord], input_directories: Sequence[Path]) -> Iterator[None]:
        """Lock the directory and load its records. On exit, for any reason, write the summaries."""
        self._check_no_user_files(records)
        self.state_directory.mkdir(parents=True, exist_ok=True)
        with acquire_lock(FileLock(self.state_directory / "lock"), self.path):
            self._load_records()
            self._check_no_name_collision(records)
            self._delete_obsolete_records(records, input_directories)
            remove_temporary_files(self.path.iterdir())
            for directory in (self.state_directory, *self.subdirectories):
                remove_temporary_files(directory.rglob(".*"))
            try:
                yield
            finally:
                names = [record.name for record in records if record.name in self.stored]
                if ordered := [self.stored[name] for name in names + sorted(self.stored.keys() - set(names))]:
                    self.decisions = update_decisions(self.state_directory, ordered, records)
                    write_summaries(self.path, ordered, self.decisions)

    def _get_record_path(self, name: str) -> Path:
        return self.state_directory / f"{hash_json(name)}.json"

    def find_corrections(self, record: ImageRecord) -> dict[str, Path]:
        """The masks that the user has corrected, by column."""
        columns = list_correction_columns(self.path)
        return find_corrections(self.path, columns, record.name, hash_source(record.source)) if columns else {}

    def compute_key(self, record: ImageRecord, corrections: Mapping[str, Path]) -> str:
        """A hash that changes with anything that would change the input's result."""
        sources = (record.source, *record.companions.values(), *corrections.values())
        stamps = [get_source_stamp(source) for source in sources]
        cells = drop_decision(record.metadata.cells)
        return hash_json([self.settings_id, record.origin, stamps, cells, record.notes, record.error])

    def get_cached_rows(self, records: Sequence[ImageRecord]) -> dict[str, Row]:
        """By name, the rows that are up to date, did not fail, and whose files exist."""
        columns = list_correction_columns(self.path)
        rows = {}
        for record in records:
            stored = self.stored.get(record.name)
            if not stored or stored.row["status"] == Status.FAILED:
                continue
            key = self.compute_key(record, find_corrections(self.path, columns, record.name, stored.content))
            if key == stored.key and all((self.path / path).exists() for path in stored.paths.values()):
                rows[record.name] = restore_empty_measurements(stored.row)
        return rows

    def delete_record(self, name: str) -> None:
        """Delete an input's record and files. Call before reprocessing, so an interrupted run leaves none stale."""
        if stored := self.stored.get(name):
            keep_edited_masks(self.path, stored, self._get_record_path(name))
            self._get_record_path(name).unlink()
            del self.stored[name]
            for path in stored.list_written_files(self.path).values():
                path.unlink(missing_ok=True)

    def save(self, record: ImageRecord, key: str, analysis: Analysis) -> Row:
        """Write an input's files and then its record, and return its row. `key` must predate reading the input."""
        from retina_vessels.results.files import write_files  # a finished cohort resumes without OpenCV and Pillow

        paths = write_files(self.path, record, analysis, self.overlays, self.nifti)
        row = drop_decision(analysis.row) | paths | {"settings": self.settings_id}
        masks = {
            column: ((self.path / path).stat().st_mtime_ns, hash_file(self.path / path))
            for column, path in paths.items()
            if row["bundle"] and (column == "mask" or column.startswith(CLASS_PREFIX))
        }
        stored = StoredRecord(
            key, record.origin, hash_source(record.source), drop_empty_measurements(row), self.settings, masks
        )
        write_atomically(self._get_record_path(record.name), stored.serialize())
        self.stored[record.name] = stored
        return row
