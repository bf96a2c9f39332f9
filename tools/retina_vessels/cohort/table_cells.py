"""Parsing the headings and cells of the user's table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from custom_nets.enums import parse_laterality
from custom_nets.errors import InputError
from custom_nets.types import Ellipse, Landmarks, Point
from retina_vessels.cohort.scale import PLAUSIBLE_RANGES, parse_number
from retina_vessels.results.reviews import DECISION_COLUMN, parse_decision
from retina_vessels.types import ImageMetadata

FILE_HEADINGS = ("file", "filename", "file_name", "image")
NUMERIC_COLUMNS = tuple(name for name in PLAUSIBLE_RANGES if name != "rings_mm")
SUBJECT_COLUMNS = ("person", "participant")
LATERALITY_COLUMNS = ("laterality", "eye")
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_MISSPELT_NUMERIC_HEADING = re.compile(r"pixel_?(size|spacing)|axial_?length|al_mm$|field_(size|width)|centre_?[xy]")


def normalize_heading(heading: str) -> str:
    """`Pixel size (µm)` becomes `pixel_size_um`."""
    text = unicodedata.normalize("NFKC", heading).lower().replace("μ", "u").replace("center", "centre")
    return re.sub(r"\W+", "_", text).strip("_")


def parse_header(headings: Sequence[str]) -> list[str]:
    """The column names. A heading that this program does not interpret keeps its text."""
    normalized = [normalize_heading(heading) for heading in headings]
    file_heading = next(name for name in FILE_HEADINGS if name in normalized)
    known = {file_heading: "file"} | {name: name for name in (*NUMERIC_COLUMNS, *SUBJECT_COLUMNS, DECISION_COLUMN)}
    columns = [known.get(name, heading.strip()) for name, heading in zip(normalized, headings, strict=True)]
    if duplicates := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f"two columns are named {duplicates[0]!r}")
    for name, column in zip(normalized, columns, strict=True):
        if name not in known and _MISSPELT_NUMERIC_HEADING.match(name):
            raise InputError(f"rename the column {column!r} to one of {', '.join(NUMERIC_COLUMNS)}")
    return columns


def _parse_numeric_cell(column: str, cell: str) -> float | None:
    if cell.lower() in MISSING_VALUES:
        return None
    if column.endswith(("_x", "_y")) and re.fullmatch(r"[1-9]\d?,\d{3}", cell):
        raise InputError(f"{column} {cell!r} may contain a decimal or a thousands comma; write it without the comma")
    return parse_number(column, cell.replace(",", "."))


def _get_together(numbers: Mapping[str, float | None], *columns: str) -> list[float]:
    """The values of all `columns`, or an empty list if none has one."""
    values = [value for column in columns if (value := numbers.get(column)) is not None]
    if 0 < len(values) < len(columns):
        raise InputError(f"give all of {', '.join(columns)}, or none")
    return values


def parse_row(cells: Mapping[str, str]) -> ImageMetadata:
    """Interpret one row's cells, by column name."""
    numbers = {column: _parse_numeric_cell(column, cell) for column, cell in cells.items() if column in NUMERIC_COLUMNS}
    if numbers.get("pixel_size_um") and numbers.get("field_mm"):
        raise InputError("give pixel_size_um or field_mm, not both")
    centre = _get_together(numbers, "centre_x", "centre_y")
    disc = _get_together(numbers, "disc_x", "disc_y", "disc_diameter")
    fovea = _get_together(numbers, "fovea_x", "fovea_y")
    eyes = [cell for column, cell in cells.items() if column.lower() in LATERALITY_COLUMNS]
    laterality = next(filter(None, map(parse_laterality, eyes)), None)
    unknown_eyes = [] if laterality else [cell for cell in eyes if cell.lower() not in MISSING_VALUES]
    decision = {DECISION_COLUMN: parse_decision(cells[DECISION_COLUMN])} if DECISION_COLUMN in cells else {}
    return ImageMetadata(
        pixel_size_um=numbers.get("pixel_size_um"),
        field_mm=numbers.get("field_mm"),
        axial_length_mm=numbers.get("axial_length_mm"),
        assumed_axial_length_mm=numbers.get("assumed_axial_length_mm"),
        centre=Point(*centre) if centre else None,
        landmarks=Landmarks(
            disc=Ellipse(Point(disc[0], disc[1]), disc[2], disc[2], 0) if disc else None,
            fovea=Point(*fovea) if fovea else None,
        ),
        laterality=laterality,
        subject_id=cells.get("person") or cells.get("participant"),
        cells={**cells, **numbers, **decision},
        notes=tuple(f"the table's eye {cell!r} is neither left nor right" for cell in unknown_eyes),
    )
