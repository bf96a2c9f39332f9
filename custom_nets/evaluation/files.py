"""Writing an evaluation's tables and difference maps."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from custom_nets.io.csv_files import write_csv
from custom_nets.io.discovery import mark_output_directory
from custom_nets.io.writers import write_pixels_png
from custom_nets.metrics.agreement import compute_agreement
from custom_nets.metrics.scoring import EvaluationPair
from custom_nets.metrics.summary import compute_mean_interval
from custom_nets.utils.atomic import write_atomically

IDENTIFIERS = ("file", "person", "fold")
SUMMARY_COLUMNS = ("score", "mean", "ci_low", "ci_high", "sd", "median", "images", "people")
AGREEMENT_COLUMNS = (
    *("measurement", "median_absolute_error", "bias", "limit_low", "limit_high", "icc", "icc_low", "icc_high"),
    *("icc_consistency", "icc_consistency_low", "icc_consistency_high", "images"),
)

type MeasurementPairs = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""Each measurement's values for the predictions and for the labels."""


def write_differences(output_directory: Path, name: str, pair: EvaluationPair) -> None:
    mark_output_directory(output_directory / "differences")
    write_pixels_png(output_directory / "differences" / f"{name}.png", pair.draw_differences())


def write_evaluation(
    output_directory: Path,
    rows: Sequence[Mapping[str, object]],
    protocol: Mapping[str, object],
    measurements: MeasurementPairs | None = None,
) -> dict[str, dict[str, float]]:
    """Write metrics.csv, summary.csv, agreement.csv and protocol.json, and return each score's summary.

    Args:
        measurements: for agreement.csv, in addition to the `*_predicted` and `*_label` columns of `rows`.
    """
    columns = list({name: None for row in rows for name in row})
    scores = {name: np.array([row.get(name) for row in rows], float) for name in columns if name not in IDENTIFIERS}
    subject_ids = np.array([row["person"] for row in rows])
    summaries = {name: compute_mean_interval(values, subject_ids) for name, values in scores.items()}
    stems = [name.removesuffix("_predicted") for name in scores if name.endswith("_predicted")]
    pairs = {stem: (scores[f"{stem}_predicted"], scores[f"{stem}_label"]) for stem in stems}
    pairs |= {name: pair for name, pair in (measurements or {}).items() if name not in pairs}

    write_csv(output_directory / "metrics.csv", columns, rows)
    summary_rows = ({"score": name, **summary} for name, summary in summaries.items())
    write_csv(output_directory / "summary.csv", SUMMARY_COLUMNS, summary_rows)
    agreement_rows = ({"measurement": name, **compute_agreement(*pair)} for name, pair in pairs.items())
    write_csv(output_directory / "agreement.csv", AGREEMENT_COLUMNS, agreement_rows)
    write_atomically(output_directory / "protocol.json", json.dumps(protocol, indent=2))
    return summaries
