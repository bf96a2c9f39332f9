import re

from retina_vessels.measurement.manual import format_table, replace_table
from retina_vessels.measurement.registry import COLUMNS

PLACEHOLDERS = {
    "RING": "{ring1,ring2,ring3}",
    "QUADRANT": "{upper,right,lower,left}",
    "SECTOR": "etdrs_{centre,{inner,outer}_{superior,nasal,inferior,temporal}}",
}


def expand_braces(pattern):
    match = re.search(r"\{([^{}]*)\}", pattern)
    if not match:
        return {pattern}
    return {name for part in match[1].split(",") for name in expand_braces(pattern.replace(match[0], part, 1))}


def test_table_names_exactly_the_columns():
    names = " ".join(row.split("|")[1] for row in format_table().splitlines())
    for placeholder, regions in PLACEHOLDERS.items():
        names = names.replace(placeholder, regions)
    actual = set().union(*map(expand_braces, re.findall("`(.*?)`", names)))
    assert actual == {column.name for column in COLUMNS}


def test_table_in_manual_is_current(repository_root):
    page = (repository_root / "docs/measurements.md").read_text("utf-8")
    assert page == replace_table(page)
