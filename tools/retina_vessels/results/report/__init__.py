"""report.html: one page that opens from disk, with its data embedded and its previews beside it."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader

from custom_nets.enums import Modality
from custom_nets.utils.atomic import write_atomically
from retina_vessels.results.layers import LAYER_TITLES, MASK_OPACITY
from retina_vessels.results.records import Settings
from retina_vessels.results.reviews import DECISION_COLUMN
from retina_vessels.results.schema import PREVIEW_COLUMNS, get_output_directory, get_table_column, list_headline_columns
from retina_vessels.types import DEFAULT_BUNDLES, Cell, Row

BUNDLE_TITLES = {DEFAULT_BUNDLES[Modality.FUNDUS]: "Photographs", DEFAULT_BUNDLES[Modality.OCTA]: "Angiograms"}


def _encode_column(cells: list[Cell]) -> list[Cell] | str:
    """Numbers become Base64 of their doubles, which is exact, and which the page decodes only for a column in use."""
    if str in set(map(type, cells)):
        return cells
    return base64.b64encode(np.array(cells, "<f8").tobytes()).decode()


def _get_table_heading(column: str) -> str:
    """The inverse of `get_table_column`."""
    heading = column.removeprefix("table_")
    return heading if get_table_column(heading) == column else column


def write_report(
    path: Path,
    rows: Sequence[Row],
    image_ids: Sequence[str],
    stored_columns: Sequence[str],
    dictionary: Sequence[Row],
    settings: Iterable[Settings],
) -> None:
    """The page stores the values by column, and omits the columns that are empty.

    Args:
        image_ids: the key under which the browser stores each row's decision.
        stored_columns: the records' extra columns. The exported review repeats those that came from the user's table.
        dictionary: the description of each column.
    """
    present = set[str]().union(*rows)
    names = (name for name in (*(str(entry["column"]) for entry in dictionary), *PREVIEW_COLUMNS) if name in present)
    cells = ((name, [row.get(name) for row in rows]) for name in names)
    values = {name: _encode_column(column) for name, column in cells if any(cell not in (None, "") for cell in column)}
    displayable = {name for name in values if not get_output_directory(name)} - {DECISION_COLUMN}
    data = {
        "imageIds": image_ids,
        "values": values,
        "columns": [entry for entry in dictionary if entry["column"] in displayable],
        "defaultColumns": list_headline_columns(values),
        "tableColumns": [[name, _get_table_heading(name)] for name in stored_columns if not get_output_directory(name)],
        "bundleTitles": BUNDLE_TITLES,
        "layers": list(LAYER_TITLES.items()),
        "maskOpacity": MASK_OPACITY,
    }
    template = Environment(loader=PackageLoader(__package__, "page"), autoescape=True).get_template("report.html")
    write_atomically(path, template.render(data=data, settings=settings))
