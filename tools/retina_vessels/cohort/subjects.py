"""Deciding which subject each image shows."""

import re
from collections.abc import Collection, Mapping

from custom_nets.enums import Laterality, parse_laterality
from custom_nets.errors import InputError
from retina_vessels.cohort.table import TableSource, read_table

# After a digit or a separator, and before the end of the name, its suffix or a separator.
_EYE_IN_FILE_NAME = re.compile(r"(.*(?:\d|[_ /-]))(l|r|od|os|le|re|left|right)(?:[._ -][^/]*|)$", re.IGNORECASE)
_EYE_DIRECTORY = re.compile(r"(^|/)(l|r|od|os|le|re|left|right)(?:[_ -]?eyes?)?/", re.IGNORECASE)


def parse_subject_id(name: str) -> str:
    """The name without its eye, as in `Image_01L.jpg`, `17_right_2.png`, `P3/OD.tif` and `left/001.jpg`."""
    name = _EYE_DIRECTORY.sub(r"\1", name)
    match = _EYE_IN_FILE_NAME.match(name)
    return match[1].rstrip("_ /-") if match else name


def parse_eye(name: str) -> Laterality | None:
    """The eye that `parse_subject_id` removes from the name."""
    match = _EYE_IN_FILE_NAME.match(name) or _EYE_DIRECTORY.search(name)
    return parse_laterality(match[2]) if match else None


def resolve_subject_ids(
    names: Collection[str], table: TableSource | None, known_ids: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Each file's subject: from the table, or else from `known_ids`, or else from its name."""
    subject_ids = dict(known_ids or {})
    if table is not None:
        parsed_table = read_table(table)
        rows = parsed_table.match_rows({name: name for name in names})
        subject_ids |= {name: row.subject_id for name, row in rows.items() if row.subject_id}
        if not subject_ids:
            raise InputError(f"{parsed_table.name} needs a column named 'person' or 'participant'")
    return {name: subject_ids.get(name) or parse_subject_id(name) for name in names}
