"""Each column's measured agreement with experts' labels, from agreement.csv, which `benchmarks.agreement` writes.

`python -m retina_vessels.results.agreement docs/measurements.md` copies it into the manual.
"""

import re
import sys
from pathlib import Path

from custom_nets.io.csv_files import read_csv
from retina_vessels.measurement.feature import Column
from retina_vessels.measurement.registry import COLUMNS

AGREEMENT_PATH = Path(__file__).with_suffix(".csv")
_MANUAL_TABLE = re.compile(r"^\| Column \| Fit \|.*\n(?:\|.*\n)+", re.MULTILINE)


def get_family_name(column: Column) -> str:
    """The column's name, with a placeholder for a region that belongs to a family, as in `vessel_density_RING`."""
    region = column.region
    return column.name.replace(region.name, region.placeholder) if region.placeholder else column.name


def _get_quantity(column: Column) -> tuple[object, ...]:
    return column.feature, column.layer, column.region.placeholder or column.region.name


def read_agreement() -> dict[str, dict[str, str]]:
    """The row of each column that has one. A row stands for all units of its column, and for its family of regions."""
    quantities = {get_family_name(column): _get_quantity(column) for column in COLUMNS}
    rows = {quantities[row["Column"]]: row for row in read_csv(AGREEMENT_PATH)}
    return {column.name: rows[quantity] for column in COLUMNS if (quantity := _get_quantity(column)) in rows}


def format_agreement_table() -> str:
    rows = read_csv(AGREEMENT_PATH)
    lines = [f"| {' | '.join(rows[0])} |", "|---" * len(rows[0]) + "|"]
    lines += [f"| `{name}` | {' | '.join(cells)} |" for name, *cells in (row.values() for row in rows)]
    return "\n".join(lines) + "\n"


def replace_agreement_table(page: str) -> str:
    before, after = _MANUAL_TABLE.split(page)
    return before + format_agreement_table() + after


if __name__ == "__main__":
    page_path = Path(sys.argv[1])
    page_path.write_text(replace_agreement_table(page_path.read_text("utf-8")), "utf-8")
