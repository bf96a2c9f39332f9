"""Turning the caller's paths and arrays into uniquely named records, with their companions and table rows."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from custom_nets.errors import InputError
from custom_nets.io.discovery import list_named_files
from retina_vessels.cohort.pairing import pair_files
from retina_vessels.cohort.table import TableSource, read_table
from retina_vessels.types import ARRAY_ORIGIN, Companion, ImageRecord, Source


def is_single_source(argument: object) -> bool:
    """Whether the caller passed one array or file, as opposed to a directory, a pattern or a list."""
    if isinstance(argument, str | os.PathLike):
        return Path(argument).is_file()
    if getattr(argument, "ndim", None) == 1:  # such as a pandas Series of paths
        return False
    return bool({"__array__", "__array_interface__"} & set(dir(argument)))


def list_sources(argument: object) -> list[Source]:
    is_collection = isinstance(argument, Iterable) and not isinstance(argument, str) and not is_single_source(argument)
    items = argument if isinstance(argument, Iterable) and is_collection else [argument]
    return [Path(item) if isinstance(item, str | os.PathLike) else np.asarray(item) for item in items]


def _extend_name(record: ImageRecord, index: int) -> ImageRecord:
    """Prefix the name with one more of its parent directories, or with `index` if there is none."""
    parts = Path(record.origin).parts[1:]
    depth = len(PurePosixPath(record.name).parts) + 1
    return replace(record, name="/".join(parts[-depth:]) if depth <= len(parts) else f"{index}/{record.name}")


def list_records(sources: Sequence[Source]) -> list[ImageRecord]:
    """One record for each distinct file and each array. Names that collide get their parent directories."""
    unique: dict[str, ImageRecord] = {}
    for index, source in enumerate(sources):
        named = list_named_files(source) if isinstance(source, Path) else {f"array_{index}": source}
        for record in (ImageRecord(*item) for item in named.items()):
            unique.setdefault(record.name if record.origin == ARRAY_ORIGIN else record.origin, record)
    if not unique:
        raise InputError("no input was given")
    records = list(unique.values())
    while collisions := {name for name, count in Counter(record.name for record in records).items() if count > 1}:
        records = [
            _extend_name(record, index) if record.name in collisions else record for index, record in enumerate(records)
        ]
    return records


def _add_companion(record: ImageRecord, kind: str, source: Source) -> ImageRecord:
    return replace(record, companions={**record.companions, kind: source})


def attach_companions(records: Sequence[ImageRecord], kind: str, sources: Sequence[Source]) -> list[ImageRecord]:
    """Give each record a companion: from a directory or pattern by name, from a list in order, or one field for all."""
    if len(sources) == 1 and isinstance(sources[0], Path) and not sources[0].is_file():
        origins = {record.origin for record in records}
        files = list_named_files(sources[0])
        candidates = {name: path for name, path in files.items() if ImageRecord(name, path).origin not in origins}
        paths, errors = pair_files([record.name for record in records], candidates, kind)
        return [
            replace(record, error=errors[record.name])
            if record.name in errors
            else _add_companion(record, kind, paths[record.name])
            for record in records
        ]
    if missing := [source for source in sources if isinstance(source, Path) and not source.exists()]:
        raise InputError(f"{missing[0]} does not exist")
    if len(sources) == 1 and kind == Companion.FIELD:
        sources = [sources[0]] * len(records)
    if len(sources) != len(records):
        raise InputError(f"there are {len(records)} masks, but the number of {kind} inputs is {len(sources)}")
    return [_add_companion(record, kind, source) for record, source in zip(records, sources, strict=True)]


def attach_metadata(records: Sequence[ImageRecord], source: TableSource) -> list[ImageRecord]:
    """Give each record its row of the table. A mask that is not listed takes its image's row."""
    table = read_table(source)
    images = {
        record.name: ImageRecord(record.name, image).origin
        for record in records
        if isinstance(image := record.companions.get(Companion.IMAGE), Path)
    }
    image_records = list_records([Path(origin) for origin in images.values()]) if images else []
    rows_by_name = table.match_rows({image.name: image.origin for image in image_records}, required=False)
    rows_by_origin = {image.origin: rows_by_name[image.name] for image in image_records if image.name in rows_by_name}
    rows = {name: rows_by_origin[origin] for name, origin in images.items() if origin in rows_by_origin}
    rows |= table.match_rows({record.name: record.origin for record in records}, required=not rows)
    return [
        replace(record, metadata=rows[record.name])
        if record.name in rows
        else replace(record, notes=(*record.notes, "it is not in the table"))
        for record in records
    ]
