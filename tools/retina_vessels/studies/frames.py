"""Results as pandas frames, whose types do not depend on which cells are empty."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from custom_nets.errors import InputError
from custom_nets.io.csv_files import parse_float_cell, read_csv
from retina_vessels.cohort.table_cells import NUMERIC_COLUMNS
from retina_vessels.results.result import Result
from retina_vessels.results.schema import (
    FIXED_COLUMNS,
    MEASUREMENT_COLUMNS,
    TEXT_MEASUREMENT_COLUMNS,
    get_table_column,
    list_extra_columns,
)
from retina_vessels.types import Status

INTEGER_COLUMNS = ("width_px", "height_px")
FLOAT_COLUMNS = {*MEASUREMENT_COLUMNS, *map(get_table_column, NUMERIC_COLUMNS)} - {*TEXT_MEASUREMENT_COLUMNS}


def _convert_statuses(cells: pd.Series) -> pd.Series:
    statuses = cells.map(str.strip)
    if unknown := set(statuses) - set(Status):
        raise ValueError(f"it must be one of {', '.join(Status)}, not {unknown.pop()!r}")
    return statuses.astype(pd.CategoricalDtype([status.value for status in Status]))


def _convert_column(cells: pd.Series) -> pd.Series:
    if cells.name == "status":
        return _convert_statuses(cells)
    if cells.name not in FLOAT_COLUMNS and cells.name not in INTEGER_COLUMNS:
        return cells.mask(cells == "").astype("string")
    numbers = cells.map(lambda cell: parse_float_cell(cell) if isinstance(cell, str) else cell).astype(float)
    return numbers.astype("Int64") if cells.name in INTEGER_COLUMNS else numbers


def _convert_frame(frame: pd.DataFrame, source: object) -> pd.DataFrame:
    columns = {}
    for name, cells in frame.items():
        try:
            columns[name] = _convert_column(cells)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}, column {name}: {error}") from None
    return pd.DataFrame(columns)


def to_dataframe(results: Result | Iterable[Result]) -> pd.DataFrame:
    """Return a row for each result, with the columns of results.csv.

    Measurements are floats, with NaN for an empty one, `status` is categorical, and the table's own columns are text.
    """
    rows = [result.row for result in ([results] if isinstance(results, Result) else results)]
    frame = pd.DataFrame(rows, columns=[*FIXED_COLUMNS, *list_extra_columns(rows)], dtype=object)
    return _convert_frame(frame, "the results")


def read_results(directory: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the results.csv of `segment` or `measure`, or a copy of that file, with the types of `to_dataframe`."""
    path = Path(directory, "results.csv") if Path(directory).is_dir() else Path(directory)
    return _convert_frame(pd.DataFrame(read_csv(path, "file", "status"), dtype=object), path)
