"""Summarising the scores of a study's images."""

from collections.abc import Mapping

import numpy as np

RESAMPLE_COUNT = 2000
RESAMPLE_BATCH_SIZE = 100  # bounds the memory for a large cohort


def compute_mean_interval(values: np.ndarray, subject_ids: np.ndarray) -> dict[str, float]:
    """The mean over images with a 95% bootstrap interval. Subjects are resampled, because their eyes correlate."""
    is_known = ~np.isnan(values)
    values = values[is_known]
    if not len(values):
        return {"images": 0}
    subject_indices = np.unique(subject_ids[is_known], return_inverse=True)[1]
    sums, counts = np.bincount(subject_indices, values), np.bincount(subject_indices)
    summary = {"mean": values.mean(), "median": np.median(values), "images": len(values), "people": len(sums)}
    if len(sums) > 1:
        generator = np.random.default_rng(0)
        batch_shape = (RESAMPLE_BATCH_SIZE, len(sums))
        batches = (
            generator.integers(len(sums), size=batch_shape) for _ in range(RESAMPLE_COUNT // RESAMPLE_BATCH_SIZE)
        )
        low, high = np.percentile([sums[indices].sum(1) / counts[indices].sum(1) for indices in batches], [2.5, 97.5])
        summary |= {"sd": values.std(ddof=1), "ci_low": low, "ci_high": high}
    return summary


def format_summary(summaries: Mapping[str, Mapping[str, float]]) -> str:
    """One line with the mean Dice and clDice."""
    dice = summaries["dice"]
    interval = f" (95% interval {dice['ci_low']:.4f} to {dice['ci_high']:.4f})" if "ci_low" in dice else ""
    cldice = summaries["cldice"]["mean"]
    return f"Mean Dice {dice['mean']:.4f}{interval} and clDice {cldice:.4f} over {dice['images']} images"
