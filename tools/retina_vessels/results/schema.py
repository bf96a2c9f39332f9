"""The columns of results.csv, and the directories of the files that they name."""

from collections.abc import Container, Iterable

from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.types import Row, Structure

LEADING_COLUMNS = ("file", "status", "message", "bundle", "mask")
MEASUREMENT_COLUMNS = tuple(column.name for column in COLUMNS)
TRAILING_COLUMNS = ("width_px", "height_px", "field", "scale_source", "corrected", "settings")
FIXED_COLUMNS = LEADING_COLUMNS + MEASUREMENT_COLUMNS + TRAILING_COLUMNS
PREVIEW_COLUMNS = ("preview", "preview_layers", "preview_vessels")  # not in results.csv; the last is from 0.1.0
TEXT_MEASUREMENT_COLUMNS = ("laterality", "etdrs_scale")
# The report and `summarize` display the first of each group that has values.
HEADLINE_COLUMNS = (
    ("crae_um", "crae_px"),
    ("crve_um", "crve_px"),
    ("avr",),
    ("vessel_density",),
    ("fractal_dimension",),
    ("tortuosity_major",),
    ("perfusion_density",),
    ("faz_area_mm2", "faz_area_px"),
)

OUTPUT_DIRECTORIES = {
    "mask": "masks",
    "probability": "probabilities",
    "overlay": "overlays",
    "nifti": "nifti",
    **dict.fromkeys(PREVIEW_COLUMNS, "previews"),
}
CLASS_PREFIX = "class_mask_"
CLASS_DIRECTORY = "classes"

_FIXED_COLUMN_SET = frozenset(FIXED_COLUMNS)
_MEASUREMENT_COLUMN_SET = frozenset(MEASUREMENT_COLUMNS)
_EMPTY_ROW: Row = dict.fromkeys(LEADING_COLUMNS + MEASUREMENT_COLUMNS)


def drop_empty_measurements(row: Row) -> Row:
    """The stored form of a row. Most columns need a structure that an image lacks, and would slow every resume."""
    return {name: value for name, value in row.items() if value is not None or name not in _MEASUREMENT_COLUMN_SET}


def restore_empty_measurements(row: Row) -> Row:
    return _EMPTY_ROW | row


def get_output_directory(column: str) -> str | None:
    """The directory of a column's files, relative to the output directory, or None if it names no file."""
    if column.startswith(CLASS_PREFIX):
        return f"{CLASS_DIRECTORY}/{column.removeprefix(CLASS_PREFIX)}"
    return OUTPUT_DIRECTORIES.get(column)


def get_mask_column(structure: str) -> str:
    return "mask" if structure == Structure.VESSEL else CLASS_PREFIX + structure


def get_table_column(heading: str) -> str:
    """The column for a heading of the user's table, prefixed if the name is one of ours."""
    return f"table_{heading}" if heading in _FIXED_COLUMN_SET or get_output_directory(heading) else heading


def list_headline_columns(filled_columns: Container[str]) -> list[str]:
    """The few measurements to display by default, of those that have values."""
    groups = ([name for name in group if name in filled_columns] for group in HEADLINE_COLUMNS)
    return [names[0] for names in groups if names]


def list_extra_columns(rows: Iterable[Row]) -> list[str]:
    """The columns that follow `FIXED_COLUMNS`: those of the user's table, and the paths of optional outputs."""
    columns: Row = {}
    for row in rows:
        columns |= row
    return [column for column in columns if column not in _FIXED_COLUMN_SET and column not in PREVIEW_COLUMNS]
