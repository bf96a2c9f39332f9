"""Writing and reading CSV files in which a spreadsheet cannot take text for a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from custom_nets.errors import InputError
from custom_nets.utils.atomic import write_atomically

# A spreadsheet evaluates a cell that starts with one of these characters, unless it is a plain number.
_FORMULA = re.compile(r"'*(?![-+]?[\d.,]+$)[-=+@\t\r]")


def _format_cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.8g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def parse_float_cell(cell: str) -> float:
    """The number that `write_csv` wrote, also with a spreadsheet's decimal comma. An empty cell is NaN."""
    return float(cell.strip().replace(",", ".") or "nan")


def parse_float(row: Mapping[str, str], column: str, source: Path) -> float:
    """`parse_float_cell`, with an error that names `source` and `column`."""
    try:
        return parse_float_cell(row[column])
    except ValueError:
        raise InputError(f"{source}, column {column}: {row[column]!r} is not a number") from None


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]], byte_order_mark: bool = False
) -> None:
    """Write UTF-8, with an empty cell for a value that is missing, None or NaN.

    Args:
        byte_order_mark: write one unless all the text is ASCII. Without it, Excel assumes a legacy encoding.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_format_cell, columns))
    for row in rows:
        cells = {name: _format_cell(value) for name, value in row.items()}
        writer.writerow(map(cells.get, columns))
    content = text.getvalue()
    write_atomically(path, "\ufeff" + content if byte_order_mark and not content.isascii() else content)


def detect_delimiter(header: str) -> str:
    """The delimiter of a header line. Spreadsheets save with a semicolon where the decimal sign is a comma."""
    return max(",;\t", key=header.count)


def _skip_title_lines(text: str, required_columns: Sequence[str]) -> str:
    """Return `text` from the first line that names every required column, or all of it if none does."""
    lines = io.StringIO(text, newline="").readlines()
    for index, line in enumerate(lines):
        headings = {heading.strip().strip('"').lower() for heading in line.split(detect_delimiter(line))}
        if headings.issuperset(column.lower() for column in required_columns):
            return "".join(lines[index:])
    return text


def read_csv(path: Path, *required_columns: str) -> list[dict[str, str]]:
    """The rows of a file from `write_csv`, also after a spreadsheet has saved it. Blank ones are omitted.

    With `required_columns`, it must have them, in any letter case, and at least one row. Titles may precede them.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    text = _skip_title_lines(text, required_columns)
    delimiter = detect_delimiter(text.partition("\n")[0])
    reader = csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter, restval="")
    headings = [heading.strip() for heading in reader.fieldnames or ()]
    missing = set(required_columns) - set(headings)
    reader.fieldnames = [heading.lower() if heading.lower() in missing else heading for heading in headings]
    rows = [{name: unescape_cell(cell) for name, cell in row.items() if name} for row in reader]
    rows = [row for row in rows if any(map(str.strip, row.values()))]
    for name in required_columns:
        if not rows or name not in rows[0]:
            raise InputError(f"{path} has no rows with a column named {name!r}")
    return rows
