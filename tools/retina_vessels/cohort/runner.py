"""Running a job on a cohort in a thread pool, so that an error fails only its own input."""

import errno
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from custom_nets.errors import InputError
from custom_nets.utils.threads import get_thread_count
from retina_vessels.results.analysis import Analysis
from retina_vessels.results.result import Result
from retina_vessels.results.schema import LEADING_COLUMNS, get_table_column
from retina_vessels.results.store import ResultsStore
from retina_vessels.types import ImageRecord, Row, Status

type Job = Callable[[ImageRecord, Mapping[str, Path]], Analysis]
"""From an input and its corrected masks to its analysis. It writes nothing."""

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def _describe_failure(record: ImageRecord, error: Exception) -> Analysis:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):  # its text is usually empty
        cause = "out of memory"
    if isinstance(record.source, Path):
        cause = cause.replace(str(record.source), record.name)
    return Analysis({"status": Status.FAILED.value, "message": cause})


def _complete_row(record: ImageRecord, analysis: Analysis) -> Analysis:
    row: Row = dict.fromkeys(LEADING_COLUMNS)
    row |= {"file": record.name, **analysis.row}
    row |= {get_table_column(heading): cell for heading, cell in record.metadata.cells.items()}
    return replace(analysis, row=row)


def _process_input(job: Job, record: ImageRecord, store: ResultsStore | None) -> Result:
    key = ""
    corrections = {}
    if store:
        store.delete_record(record.name)
        corrections = store.find_corrections(record)
        key = store.compute_key(record, corrections)

    def save(analysis: Analysis) -> Result:
        analysis = _complete_row(record, analysis)
        if store:
            return Result(store.save(record, key, analysis), store.path)
        return Result.from_analysis(analysis)

    try:
        return save(job(record, corrections))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise  # every later input would fail too
        return save(_describe_failure(record, error))


def _process_inputs(
    job: Job, records: Sequence[ImageRecord], store: ResultsStore | None
) -> Generator[Result, None, None]:
    """The results in order of completion. Reading, resizing, measuring and writing all release the GIL."""
    pool = ThreadPoolExecutor(get_thread_count())
    try:
        futures = [pool.submit(_process_input, job, record, store) for record in records]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def run_cohort(
    records: Sequence[ImageRecord],
    input_directories: Sequence[Path],
    store: ResultsStore | None,
    create_job: Callable[[], Job],
    progress: bool,
    torchrun: bool,
) -> list[Result]:
    """Each record's result, in order.

    Args:
        create_job: imports heavy libraries, so it is called only if an input is pending.
        torchrun: divide the inputs among torchrun's processes. Only rank 0 returns results.
    """
    is_main_process = not torchrun or os.environ["RANK"] == "0"
    results: dict[str, Result] = {}
    with store.open(records, input_directories) if store and is_main_process else nullcontext():
        if store:
            results = {name: Result(row, store.path) for name, row in store.get_cached_rows(records).items()}
        pending = [record for record in records if record.name not in results]
        if torchrun and store:
            from retina_vessels.cohort import sharding

            pending = sharding.get_shard(records, pending, store)
        if pending:
            with closing(_process_inputs(create_job(), pending, store)) as completed:
                progress_bar = tqdm(
                    completed,
                    total=len(results) + len(pending),
                    initial=len(results),
                    unit="image",
                    smoothing=0.05,
                    disable=not (progress and is_main_process),
                )
                results |= {result.file: result for result in progress_bar}
        if torchrun and store:
            results |= sharding.gather_records(pending, store)
    return [results[record.name] for record in records] if is_main_process else []
