"""Statistics by group, from a frame with one row for each participant in each group."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from retina_vessels.studies.compare import correct_holm

GROUP_COLUMNS = ("measurement", "participant_count", "mean", "sd", "ci_low", "ci_high", "median")
DIFFERENCE_COLUMNS = (
    *("bundle", "measurement", "group", "reference", "test", "participant_count", "reference_participant_count"),
    *("difference", "ci_low", "ci_high", "p", "p_holm"),
)
CONFIDENCE_LEVEL = 0.95


def format_group(values: Sequence[object]) -> str:
    return ", ".join(map(str, values)) or "all"


def _describe_values(values: pd.Series) -> dict[str, float]:
    """The mean with Student's interval, which is NaN for one value."""
    mean, margin = values.mean(), stats.t.isf((1 - CONFIDENCE_LEVEL) / 2, len(values) - 1) * values.sem()
    spread = {"sd": values.std(), "ci_low": mean - margin, "ci_high": mean + margin}
    return {"participant_count": len(values), "mean": mean, "median": values.median(), **spread}


def describe_groups(participants: pd.DataFrame, by: Sequence[str], measurements: Sequence[str]) -> pd.DataFrame:
    """One row for each bundle, group and measurement that has a value."""
    keys = ["bundle", *by]
    rows = [
        {**dict(zip(keys, key, strict=True)), "measurement": name, **_describe_values(values)}
        for key, group in participants.groupby(keys)
        for name in measurements
        if len(values := group[name].dropna())
    ]
    return pd.DataFrame(rows, columns=[*keys, *GROUP_COLUMNS])


def _test_difference(values: pd.Series, reference: pd.Series, is_paired: bool) -> dict[str, object] | None:
    """A t-test of two series by participant, or None if they have too few values or no variance."""
    if is_paired:
        values, reference = values.align(reference, join="inner")
    variance = (values - reference).var() if is_paired else values.var() + reference.var()
    if np.isnan(variance) or not variance:
        return None
    result = stats.ttest_rel(values, reference) if is_paired else stats.ttest_ind(values, reference, equal_var=False)
    low, high = result.confidence_interval(CONFIDENCE_LEVEL)
    return {
        "test": "paired" if is_paired else "Welch",
        "participant_count": len(values),
        "reference_participant_count": len(reference),
        "difference": values.mean() - reference.mean(),
        "ci_low": low,
        "ci_high": high,
        "p": result.pvalue,
    }


def compare_groups(
    participants: pd.DataFrame, by: Sequence[str], measurements: Sequence[str], reference: str | None
) -> pd.DataFrame:
    """Test each group against `reference`, or else every pair of groups, within each bundle.

    Groups that share a participant are not independent, so they are compared on their common participants, in pairs.
    """
    rows = []
    for bundle, bundle_rows in participants.groupby("bundle") if by else ():
        groups = {format_group(key): group.set_index("participant") for key, group in bundle_rows.groupby(list(by))}
        pairs = [(reference, name) for name in groups if reference in groups and name != reference]
        for reference_name, name in combinations(groups, 2) if reference is None else pairs:
            group, reference_group = groups[name], groups[reference_name]
            is_paired = group.index.isin(reference_group.index).any()
            labels = {"bundle": bundle, "group": name, "reference": reference_name}
            for measurement in measurements:
                test = _test_difference(group[measurement].dropna(), reference_group[measurement].dropna(), is_paired)
                if test:
                    rows.append({**labels, "measurement": measurement, **test})
    differences = pd.DataFrame(rows, columns=DIFFERENCE_COLUMNS)
    return differences.assign(p_holm=correct_holm(differences["p"].astype(float).tolist()))
