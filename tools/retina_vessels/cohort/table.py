"""Reading the user's table of values for each image, as a spreadsheet saves it, and joining it to the inputs."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from custom_nets.errors import InputError
from custom_nets.io.csv_files import unescape_cell
from custom_nets.io.discovery import get_image_stem
from retina_vessels.cohort.table_cells import FILE_HEADINGS, normalize_heading, parse_header, parse_row
from retina_vessels.types import ImageMetadata

if TYPE_CHECKING:
    from pandas import DataFrame

DELIMITERS = ",;\t|"

type TableSource = str | os.PathLike[str] | DataFrame


def _normalize_path(name: str) -> str:
    return unicodedata.normalize("NFKC", name).replace("\\", "/").removeprefix("./").casefold()


def _list_aliases(name: str) -> list[str]:
    """The ways to name a file, from the most exact: with ever fewer directories, and then without its suffix."""
    parts = PurePosixPath(_normalize_path(name)).parts
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    suffix = parts[-1].removeprefix(get_image_stem(Path(parts[-1])) or parts[-1])
    return tails + [tail.removesuffix(suffix) for tail in tails if suffix]


def _find_inputs(file: str, names_by_alias: Mapping[str, list[str]]) -> list[str]:
    """The inputs that a `file` cell could mean."""
    path = _normalize_path(file)
    if path in names_by_alias or not re.match(r"/|\w:/", path):
        return names_by_alias.get(path, [])
    # An absolute path from another machine is tried without its first directories, against whole names only.
    for alias in _list_aliases(file):
        if names := [name for name in names_by_alias.get(alias, []) if _normalize_path(name) == alias]:
            return names
    return []


@dataclass(frozen=True)
class Table:
    name: str
    """For messages."""
    rows: Mapping[str, ImageMetadata]
    """By `file` cell."""

    def match_rows(self, origins: Mapping[str, str], required: bool = True) -> dict[str, ImageMetadata]:
        """The row of each input that has one.

        Args:
            origins: each input's full path, by name.
            required: raise `InputError` if no input has a row.
        """
        names_by_alias = defaultdict(list)
        for name, origin in origins.items():
            for alias in {*_list_aliases(name), *_list_aliases(origin)}:
                names_by_alias[alias].append(name)
        matched: dict[str, ImageMetadata] = {}
        for file, row in self.rows.items():
            names = [file] if file in origins else _find_inputs(file, names_by_alias)
            if len(names) > 1:
                raise InputError(
                    f"{self.name}: {file!r} could be {names[0]} or {names[1]}; give its directory and suffix"
                )
            if names and matched.setdefault(names[0], row) != row:
                raise InputError(f"{self.name} lists {names[0]} twice, with different values")
        if required and not matched:
            raise InputError(f"{self.name} lists none of the inputs, which have names such as {next(iter(origins))!r}")
        return matched


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _format_frame(frame: DataFrame) -> str:
    """The frame as CSV, with its index if that has a name."""
    frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
    # An integer column with a missing value contains floats, which would turn the participant 7 into 7.0.
    return frame.convert_dtypes().to_csv(index=False)


def _read_lines(name: str, text: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of the header and of each non-empty row after it. Titles may precede the header."""
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            if len(cells) > 1 and set(FILE_HEADINGS) & set(map(normalize_heading, cells)):
                yield reader.line_num, cells
                yield from ((reader.line_num, row) for row in reader if "".join(row).strip() and row != cells)
                return
    raise InputError(f"{name} needs a header with a column named 'file' and at least one other")


def _parse_line(columns: Sequence[str], cells: Sequence[str]) -> tuple[str, ImageMetadata]:
    if "".join(cells[len(columns) :]).strip():
        raise InputError("it has more cells than the header; put quotes around a value that contains a comma")
    named_cells = {column: unescape_cell(cell.strip()) for column, cell in zip(columns, cells, strict=False) if column}
    if not (file := named_cells.pop("file", "")):
        raise InputError("it names no file")
    return file, parse_row(named_cells)


def read_table(source: TableSource) -> Table:
    if isinstance(source, str | os.PathLike):
        name, text = str(source), _read_text(Path(source))
    elif hasattr(source, "columns") and hasattr(source, "to_csv"):  # avoids importing pandas
        name, text = "the DataFrame", _format_frame(source)
    else:
        raise InputError(f"table must be a path or a pandas DataFrame, not {type(source).__name__}")
    columns: list[str] = []
    rows: dict[str, ImageMetadata] = {}
    for line_number, cells in _read_lines(name, text):
        try:
            if not columns:
                columns = parse_header(list(map(unescape_cell, cells)))
                continue
            file, row = _parse_line(columns, cells)
            if rows.setdefault(file, row) != row:
                raise InputError(f"{file} is listed twice, with different values")
        except InputError as error:
            raise InputError(f"{name}, line {line_number}: {error}") from None
    return Table(name, rows)
