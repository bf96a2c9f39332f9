"""A reviewer's decision to accept or exclude an image. Decisions are stored apart, so that they reprocess nothing."""

import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path

from custom_nets.errors import InputError
from custom_nets.utils.atomic import write_atomically
from retina_vessels.results.records import StoredRecord
from retina_vessels.types import Cell, ImageRecord, Row

DECISION_COLUMN = "review_decision"
DECISIONS_FILE = "decisions"  # a name that ends in .json would be read as a record
HASH_LENGTH = 8


class Decision(StrEnum):
    ACCEPTED = "accepted"
    EXCLUDED = "excluded"


_SPELLINGS = {"accept": Decision.ACCEPTED, "exclude": Decision.EXCLUDED} | {value: value for value in Decision}


def parse_decision(cell: str) -> str | None:
    """The value of a `Decision`, or None for an empty cell."""
    if not (text := cell.strip().lower()):
        return None
    if text not in _SPELLINGS:
        raise InputError(f"{DECISION_COLUMN} must be {', '.join(Decision)} or empty, not {cell!r}")
    return _SPELLINGS[text].value


def drop_decision(cells: Mapping[str, Cell]) -> Row:
    return {column: cell for column, cell in cells.items() if column != DECISION_COLUMN}


def get_image_id(stored: StoredRecord) -> str:
    """The image's hash and name, so that a decision never applies to another image of the same name."""
    return f"{str(stored.content)[:HASH_LENGTH]}:{stored.name}"


def update_decisions(
    state_directory: Path, stored_records: Sequence[StoredRecord], records: Sequence[ImageRecord]
) -> dict[str, Row]:
    """Save the decisions in the table rows of `records`, and return the cell of every decided image, by name."""
    path = state_directory / DECISIONS_FILE
    saved = json.loads(path.read_bytes() or "{}") if path.exists() else {}
    image_ids = {stored.name: get_image_id(stored) for stored in stored_records}
    decisions = saved | {
        image_ids[record.name]: record.metadata.cells[DECISION_COLUMN]
        for record in records
        if DECISION_COLUMN in record.metadata.cells and record.name in image_ids
    }
    if decisions != saved:
        write_atomically(path, json.dumps(decisions))
    return {name: {DECISION_COLUMN: decisions[key]} for name, key in image_ids.items() if key in decisions}
