"""Results directories with given rows, for tests that need no network."""

from retina_vessels.measurement.registry import MEASUREMENT_VERSION
from retina_vessels.results.records import StoredRecord
from retina_vessels.results.summaries import write_summaries

SETTINGS = {"version": "0.2.0", "measurement_version": MEASUREMENT_VERSION, "command": "segment", "options": {}}
DEFAULT_CELLS = {"status": "ok", "message": "", "bundle": "vfgsnet_fundus", "settings": "0"}


def write_results(directory, rows, decisions=()):
    """`decisions` are by file."""
    records = [StoredRecord("key", row["file"], "content", DEFAULT_CELLS | row, SETTINGS) for row in rows]
    write_summaries(directory, records, {name: {"review_decision": value} for name, value in dict(decisions).items()})
    return directory
