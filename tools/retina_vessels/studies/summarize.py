"""`summarize`: from a results directory to tables of eyes, participants and groups."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from custom_nets.errors import InputError
from custom_nets.io.csv_files import write_csv
from custom_nets.utils.atomic import write_atomically
from retina_vessels.cohort.table import TableSource
from retina_vessels.cohort.table_cells import SUBJECT_COLUMNS
from retina_vessels.measurement.registry import COLUMNS
from retina_vessels.results.reviews import DECISION_COLUMN
from retina_vessels.results.schema import FIXED_COLUMNS, get_output_directory, list_headline_columns
from retina_vessels.studies.frames import FLOAT_COLUMNS, read_results
from retina_vessels.studies.groups import compare_groups, describe_groups, format_group
from retina_vessels.studies.participants import RULES, apply_table, combine_images, select_images
from retina_vessels.studies.summary_text import format_counts, format_tables

IMAGE_COLUMNS = ("file", "participant", "laterality", "status", DECISION_COLUMN, "omitted")
TABLE_NAMES = ("images", "eyes", "participants", "groups", "differences")

type Names = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Summary:
    """The tables of `summarize`, each as in the CSV file of its name."""

    images: pd.DataFrame
    eyes: pd.DataFrame
    participants: pd.DataFrame
    groups: pd.DataFrame
    differences: pd.DataFrame
    text: str
    """The content of summary.md: the counts, the rule and the tables by group."""

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return self.text


def _parse_names(option: str, names: Names, choices: Sequence[str]) -> list[str]:
    parsed = [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names or ())
    for name in parsed:
        if name not in choices:
            suggestions = ", ".join(get_close_matches(name, choices) or choices[:20])
            raise InputError(f"{option} cannot be {name!r}; use a column such as {suggestions}")
    return list(dict.fromkeys(parsed))


def _select_measurements(images: pd.DataFrame, columns: Names) -> tuple[list[str], list[str]]:
    """Return the columns to average, and those of them to compare."""
    filled = [name for name in images if name in FLOAT_COLUMNS and images[name].notna().any()]
    if empty := [name for name in _parse_names("columns", columns, sorted(FLOAT_COLUMNS)) if name not in filled]:
        raise InputError(f"no included image has a value of {empty[0]}; a metric column needs the scale")
    if chosen := _parse_names("columns", columns, filled):
        return chosen, chosen
    measurements = [column.name for column in COLUMNS if column.is_measurement and column.name in filled]
    return measurements, list_headline_columns(measurements)


def _write_summary(output_directory: Path, summary: Summary) -> None:
    for name in TABLE_NAMES:
        frame = getattr(summary, name)
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        write_csv(output_directory / f"{name}.csv", list(frame), rows, byte_order_mark=True)
    write_atomically(output_directory / "summary.md", summary.text)


def summarize(
    results: str | os.PathLike[str] | pd.DataFrame,
    out: str | os.PathLike[str] | None = None,
    *,
    table: TableSource | None = None,
    by: Names = None,
    reference: str | None = None,
    columns: Names = None,
    rule: str = "mean",
    exclude_suspect: bool = False,
) -> Summary:
    """Combine the images that neither failed nor were excluded into eyes, participants and groups.

    Args:
        results: the directory of `segment` or `measure`, or a frame from `read_results` or `to_dataframe`.
        out: the directory for the tables. Without it nothing is written.
        table: the report's review.csv, or any table of participants, eyes and groups by file.
        by: the columns that define the groups.
        reference: the group to compare the others with. By default every pair is compared.
        columns: the measurements. By default all are averaged, and the report's default ones are compared.
        rule: how an eye's images are combined: their `mean`, or the `best` by quality score.
        exclude_suspect: also omit the suspect images that no reviewer accepted.
    """
    if rule not in RULES:
        raise InputError(f"rule must be {' or '.join(RULES)}, not {rule!r}")
    source = results.reset_index(drop=True) if isinstance(results, pd.DataFrame) else read_results(results)
    if missing := {"file", "status"} - set(source):
        raise InputError(f"the results need a column named {missing.pop()!r}")
    if source.empty:
        raise InputError("the results have no rows")
    source = source if table is None else apply_table(source, table)
    own_columns = [name for name in source if name not in FIXED_COLUMNS and not get_output_directory(name)]
    own_columns = [name for name in own_columns if name not in (*SUBJECT_COLUMNS, DECISION_COLUMN)]
    group_columns = _parse_names("by", by, [*own_columns, "laterality"])

    images = select_images(source, exclude_suspect)
    included = images[images["omitted"].isna()]
    if included.empty:
        raise InputError(f"all {len(images)} images failed or are excluded")
    measurements, compared = _select_measurements(included, columns)
    copied = [name for name in own_columns if name not in (*group_columns, *measurements)]
    eyes, participants = combine_images(included, group_columns, copied, measurements, rule)

    group_names = sorted(set(map(format_group, participants[group_columns].to_numpy())))
    if reference is not None and reference not in group_names:
        raise InputError(f"reference must be a group of `by`, one of {group_names}, not {reference!r}")
    groups = describe_groups(participants, group_columns, measurements)
    differences = compare_groups(participants, group_columns, compared, reference)
    text = format_counts(source, images, eyes, rule) + format_tables(groups, differences, group_columns, compared)
    summary = Summary(images[list(IMAGE_COLUMNS)], eyes, participants, groups, differences, text)
    if out is not None:
        _write_summary(Path(out), summary)
    return summary
