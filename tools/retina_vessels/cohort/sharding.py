"""Dividing a cohort among torchrun's processes. Rank 0 locks the output directory and writes its summaries."""

from collections.abc import Sequence

from torch import distributed

from custom_nets import processes
from custom_nets.errors import InputError
from custom_nets.utils.hashing import hash_json
from retina_vessels.results.records import StoredRecord
from retina_vessels.results.result import Result
from retina_vessels.results.schema import restore_empty_measurements
from retina_vessels.results.store import ResultsStore
from retina_vessels.types import ImageRecord


def get_shard(records: Sequence[ImageRecord], pending: Sequence[ImageRecord], store: ResultsStore) -> list[ImageRecord]:
    """This process's part of the records that are pending on rank 0, whose stale results it takes over."""
    processes.join("cpu")
    task_id = hash_json([store.settings_id, [(record.name, record.metadata.cells) for record in records]])
    messages = [(task_id, [(record.name, store.stored.pop(record.name, None)) for record in pending])]
    distributed.broadcast_object_list(messages)
    main_task_id, stale_records = messages[0]
    if main_task_id != task_id:
        raise InputError(f"process {processes.rank()} has other inputs, options or weights than process 0")
    shard = dict(stale_records[processes.rank() :: processes.get_world_size()])
    store.stored |= {name: stored for name, stored in shard.items() if stored}
    return [record for record in records if record.name in shard]


def gather_records(shard: Sequence[ImageRecord], store: ResultsStore) -> dict[str, Result]:
    """Wait for every process. Rank 0 receives the others' records, and returns all their results."""
    is_main_process = processes.rank() == 0
    shards: list[list[StoredRecord]] = [[] for _ in range(processes.get_world_size())]
    distributed.gather_object([store.stored[record.name] for record in shard], shards if is_main_process else None)
    processes.leave()
    gathered = {stored.name: stored for records in shards for stored in records}
    store.stored |= gathered
    return {name: Result(restore_empty_measurements(stored.row), store.path) for name, stored in gathered.items()}
