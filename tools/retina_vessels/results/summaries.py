"""The files that cover a whole output directory: the table, its dictionary, the methods and the report."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from custom_nets.io.csv_files import write_csv
from custom_nets.utils.atomic import write_atomically
from custom_nets.utils.hashing import hash_file
from retina_vessels.measurement.registry import MEASUREMENT_VERSION
from retina_vessels.results.corrections import keep_edited_table, read_added_columns
from retina_vessels.results.dictionary import DICTIONARY_COLUMNS, build_dictionary
from retina_vessels.results.methods import format_methods
from retina_vessels.results.records import FORMAT, StoredRecord
from retina_vessels.results.report import write_report
from retina_vessels.results.reviews import DECISION_COLUMN, get_image_id
from retina_vessels.results.schema import FIXED_COLUMNS, list_extra_columns
from retina_vessels.types import Row, Status

EDITABLE_FILES = ("results.csv", "data_dictionary.csv", "methods.md")
SUMMARY_FILES = (*EDITABLE_FILES, "report.html", "run.json")
STATE_DIRECTORY = ".retina-vessels"
STATE_FILE = f"{STATE_DIRECTORY}/table"  # the hashes of `EDITABLE_FILES` as written, and our columns in results.csv


def _keep_user_edits(output_directory: Path, generated_columns: Collection[str]) -> dict[str, Row]:
    """Keep a copy of each file that the user edited, and return the columns added to results.csv, by `file`."""
    state_path = output_directory / STATE_FILE
    state = json.loads(state_path.read_bytes() or "{}") if state_path.exists() else {}
    for name in EDITABLE_FILES:
        if (output_directory / name).exists():
            keep_edited_table(output_directory, output_directory / name, state.get("hashes", {}).get(name))
    if not (table := output_directory / "results.csv").exists():
        return {}
    return read_added_columns(table, {*FIXED_COLUMNS, *state.get("columns", ()), *generated_columns})


def _mark_outdated(record: StoredRecord) -> Row:
    """The row, with a note if some of its columns have since been redefined."""
    if record.settings.get("measurement_version", 1) == MEASUREMENT_VERSION or record.row["status"] == Status.FAILED:
        return record.row
    note = f"measured with the definitions of version {record.settings['version']}; run it again to compare it"
    return record.row | {"message": "; ".join(filter(None, [str(record.row["message"]), note]))}


def write_summaries(output_directory: Path, records: Sequence[StoredRecord], decisions: Mapping[str, Row]) -> None:
    rows = [_mark_outdated(record) for record in records]
    stored_columns = list_extra_columns(rows)
    generated_columns = [*stored_columns, DECISION_COLUMN] if decisions else stored_columns
    user_columns = _keep_user_edits(output_directory, generated_columns)
    rows = [row | user_columns.get(str(row["file"]), {}) | decisions.get(str(row["file"]), {}) for row in rows]
    extra_columns = list_extra_columns(rows)
    settings = {str(record.row["settings"]): record.settings for record in records}

    write_csv(output_directory / "results.csv", [*FIXED_COLUMNS, *extra_columns], rows, byte_order_mark=True)
    dictionary = build_dictionary([*FIXED_COLUMNS, *extra_columns], rows, settings)
    write_csv(output_directory / "data_dictionary.csv", DICTIONARY_COLUMNS, dictionary, byte_order_mark=True)
    write_atomically(output_directory / "methods.md", format_methods(rows, settings))
    hashes = {name: hash_file(output_directory / name) for name in EDITABLE_FILES}
    write_atomically(output_directory / STATE_FILE, json.dumps({"hashes": hashes, "columns": generated_columns}))
    write_atomically(output_directory / "run.json", json.dumps({"format": FORMAT, "settings": settings}, indent=2))
    image_ids = list(map(get_image_id, records))
    write_report(output_directory / "report.html", rows, image_ids, stored_columns, dictionary, settings.values())
