"""summary.md: the counts, the rule and the tables by group."""

from collections.abc import Iterator, Sequence

import pandas as pd

from retina_vessels.results.reviews import DECISION_COLUMN
from retina_vessels.studies.groups import format_group
from retina_vessels.studies.participants import RULES, UNKNOWN, get_listed_participants
from retina_vessels.studies.tables import format_markdown
from retina_vessels.types import Status


def _list_cautions(source: pd.DataFrame, included: pd.DataFrame, eyes: pd.DataFrame) -> Iterator[str]:
    if count := ((included["status"] == Status.SUSPECT) & (included[DECISION_COLUMN] == "")).sum():
        yield f"Included images that are suspect and not reviewed: {count}."
    if count := get_listed_participants(source)[included.index].isna().sum():
        yield f"Included images whose participant is taken from the file's name, as no table gives it: {count}."
    if count := eyes.loc[eyes["laterality"] == UNKNOWN, "image_count"].sum():
        yield f"Images of unknown laterality, which count as one further eye of their participant: {count}."
    bundles = included.reindex(columns=["bundle", "width_px", "settings"]).groupby("bundle", dropna=False)
    if bundles["width_px"].nunique().max() > 1:
        yield "The images differ in size, so values in pixels are not comparable between them."
    if bundles["settings"].nunique().max() > 1:
        yield "The images were processed with different settings; see methods.md."


def format_counts(source: pd.DataFrame, images: pd.DataFrame, eyes: pd.DataFrame, rule: str) -> str:
    """`source` is `images` before `select_images`."""
    included = images[images["omitted"].isna()]
    omitted = ", ".join(f"{count} {reason}" for reason, count in images["omitted"].value_counts().items()) or "none"
    lines = [
        f"Images: {len(included)} of {len(images)} included. Omitted: {omitted}.",
        f"Eyes: {len(eyes[['participant', 'laterality']].drop_duplicates())}.",
        f"Participants: {eyes['participant'].nunique()}.",
        RULES[rule],
        "A participant's value is the mean of their eyes, and each participant counts once in a group.",
        *_list_cautions(source, included, eyes),
    ]
    return "# Summary\n\n" + "".join(f"- {line}\n" for line in lines)


def _format_number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:#.4g}"


def _format_estimate(value: float, low: float, high: float) -> str:
    interval = "" if pd.isna(low) else f" ({_format_number(low)} to {_format_number(high)})"
    return _format_number(value) + interval


def _format_means(groups: pd.DataFrame, by: Sequence[str], measurements: Sequence[str]) -> str:
    cells: dict[str, dict[str, str]] = {}
    for row in groups.to_dict("records"):
        estimate = _format_estimate(row["mean"], row["ci_low"], row["ci_high"])
        group_cells = cells.setdefault(format_group([row[column] for column in by]), {})
        group_cells[row["measurement"]] = f"{estimate}, n = {row['participant_count']}"
    rows = ([name, *(group_cells.get(name, "") for group_cells in cells.values())] for name in measurements)
    return format_markdown([["Mean (95% interval)", *cells], *(row for row in rows if any(row[1:]))])


def _format_differences(differences: pd.DataFrame) -> str:
    table = [["Measurement", "Groups", "Difference (95% interval)", "t-test", "p", "p, Holm"]]
    for row in differences.itertuples():
        estimate = _format_estimate(row.difference, row.ci_low, row.ci_high)
        test = f"{row.test}, n = {row.participant_count}" if row.test == "paired" else row.test
        groups = f"{row.group} minus {row.reference}"
        table.append([row.measurement, groups, estimate, test, f"{row.p:.2g}", f"{row.p_holm:.2g}"])
    return format_markdown(table)


def format_tables(
    groups: pd.DataFrame, differences: pd.DataFrame, by: Sequence[str], measurements: Sequence[str]
) -> str:
    """The means of `measurements` and their differences, under a heading for each bundle."""
    text = ""
    for bundle, bundle_groups in groups.groupby("bundle"):
        text += f"\n## {bundle or 'Your own masks'}\n\n{_format_means(bundle_groups, by, measurements)}"
        if len(bundle_differences := differences[differences["bundle"] == bundle]):
            text += f"\n{_format_differences(bundle_differences)}"
    return text
