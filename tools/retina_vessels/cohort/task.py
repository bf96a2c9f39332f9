"""One input's job and the saving of its result, as a unit that a thread or a worker process runs."""

import errno
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from custom_nets.errors import InputError
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.records import StoredRecord
from retina_vessels.results.result import Result
from retina_vessels.results.schema import LEADING_COLUMNS, get_table_column
from retina_vessels.results.store import ResultsStore
from retina_vessels.types import ImageRecord, Row, Status

type Job = Callable[[ImageRecord, Mapping[str, Path]], Analysis]
"""From an input and its corrected masks to its analysis. It is picklable, and writes nothing."""

type TaskOutput = tuple[Result, StoredRecord | None]

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


@dataclass(frozen=True)
class Task:
    job: Job
    record: ImageRecord
    store: ResultsStore | None = None
    key: str = ""
    corrections: Mapping[str, Path] = field(default_factory=dict)

    def _save(self, analysis: Analysis) -> TaskOutput:
        row: Row = dict.fromkeys(LEADING_COLUMNS)
        row |= {"file": self.record.name, **analysis.row}
        row |= {get_table_column(heading): cell for heading, cell in self.record.metadata.cells.items()}
        analysis = replace(analysis, row=row)
        if not self.store:
            return Result.from_analysis(analysis), None
        saved_row = self.store.save(self.record, self.key, analysis)
        return Result(saved_row, self.store.path), self.store.stored[self.record.name]

    def save_failure(self, error: Exception) -> TaskOutput:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if isinstance(error, MemoryError):  # its text is usually empty
            cause = "out of memory"
        if isinstance(self.record.source, Path):
            cause = cause.replace(str(self.record.source), self.record.name)
        return self._save(Analysis({"status": Status.FAILED.value, "message": cause}))

    def run(self) -> TaskOutput:
        """An error fails only this input, unless the disk cannot be written."""
        try:
            return self._save(self.job(self.record, self.corrections))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise  # every later input would fail too
            return self.save_failure(error)


def create_task(job: Job, record: ImageRecord, store: ResultsStore | None) -> Task:
    """Delete the input's stale result, and return the task that replaces it."""
    if not store:
        return Task(job, record)
    store.delete_record(record.name)
    corrections = store.find_corrections(record)
    return Task(job, record, store.copy_without_records(), store.compute_key(record, corrections), corrections)
