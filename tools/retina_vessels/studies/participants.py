"""From a row for each image to a row for each eye and each participant."""

from collections.abc import Sequence

import pandas as pd

from custom_nets.errors import InputError
from retina_vessels.cohort.subjects import parse_eye, parse_subject_id
from retina_vessels.cohort.table import TableSource, read_table
from retina_vessels.cohort.table_cells import LATERALITY_COLUMNS, NUMERIC_COLUMNS, SUBJECT_COLUMNS
from retina_vessels.results.reviews import DECISION_COLUMN, Decision, parse_decision
from retina_vessels.results.schema import get_table_column
from retina_vessels.types import Status

RULES = {
    "mean": "An eye's value is the mean of its images that have the value.",
    "best": "An eye's values are those of its image with the highest quality score, or of its first without scores.",
}
UNKNOWN = "unknown"


def apply_table(images: pd.DataFrame, table: TableSource) -> pd.DataFrame:
    """Replace the cells of the images that `table` lists. Its scales and landmarks would need a new measurement."""
    matched = read_table(table).match_rows({name: name for name in images["file"]})
    rows = {}
    for name, metadata in matched.items():
        rows[name] = {get_table_column(key): cell for key, cell in metadata.cells.items() if key not in NUMERIC_COLUMNS}
        if metadata.laterality:
            rows[name]["laterality"] = metadata.laterality.value
    listed = pd.DataFrame.from_dict(rows, orient="index", dtype="string").reindex(images["file"]).set_axis(images.index)
    images = images.copy()
    for column, cells in listed.items():
        is_replaced = images["file"].isin(matched) & (cells.notna() | (column not in LATERALITY_COLUMNS))
        images[column] = cells.replace("", pd.NA).where(is_replaced, images.get(column, pd.NA))
    return images


def get_text(images: pd.DataFrame, column: str) -> pd.Series:
    """The column as text, with every cell missing if there is no such column."""
    return images.reindex(columns=[column])[column].astype("string")


def get_listed_participants(images: pd.DataFrame) -> pd.Series:
    first, second = (get_text(images, column) for column in SUBJECT_COLUMNS)
    return first.fillna(second)


def select_images(images: pd.DataFrame, exclude_suspect: bool) -> pd.DataFrame:
    """Add each image's `participant` and `laterality`, and in `omitted` any reason not to use it."""
    if (is_repeated := images["file"].duplicated()).any():
        raise InputError(f"the results list {images['file'][is_repeated].iloc[0]} twice")
    decisions = get_text(images, DECISION_COLUMN).fillna("").map(parse_decision).astype("string").fillna("")
    reasons = pd.Series(pd.NA, images.index, "string")
    reasons[(images["status"] == Status.SUSPECT) & (decisions == "") & exclude_suspect] = Status.SUSPECT.value
    reasons[decisions == Decision.EXCLUDED] = Decision.EXCLUDED.value
    reasons[images["status"] == Status.FAILED] = Status.FAILED.value
    participants = get_listed_participants(images).fillna(images["file"].map(parse_subject_id))
    eyes = get_text(images, "laterality").fillna(images["file"].map(parse_eye).astype("string"))
    return images.copy().assign(
        participant=participants, laterality=eyes, omitted=reasons, **{DECISION_COLUMN: decisions}
    )


def _combine_rows(
    frame: pd.DataFrame, keys: Sequence[str], counts: Sequence[str], copied: Sequence[str], measurements: Sequence[str]
) -> pd.DataFrame:
    """Sum `counts`, average `measurements`, and keep each of `copied` where its values agree."""
    groups = frame.groupby(list(keys))
    constants = groups[list(copied)].first().where(groups[list(copied)].nunique() == 1)
    parts = [groups[list(counts)].sum(), constants, groups[list(measurements)].mean()]
    return pd.concat(parts, axis=1).copy().reset_index()


def combine_images(
    images: pd.DataFrame, by: Sequence[str], copied: Sequence[str], measurements: Sequence[str], rule: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the eyes and the participants. Images of different bundles or groups are never averaged."""
    participant_keys = list(dict.fromkeys(["participant", "bundle", *by]))
    eye_keys = list(dict.fromkeys([*participant_keys, "laterality"]))
    labels = {key: get_text(images, key).fillna("" if key == "bundle" else UNKNOWN) for key in eye_keys}
    images = images.assign(**labels, image_count=1)
    if rule == "best":
        if "quality_score" in images:
            images = images.sort_values("quality_score", ascending=False, kind="stable")
        images = images.drop_duplicates(eye_keys)
    eyes = _combine_rows(images, eye_keys, ["image_count"], copied, measurements)
    counts = ["eye_count", "image_count"]
    return eyes, _combine_rows(eyes.assign(eye_count=1), participant_keys, counts, copied, measurements)
