"""Agreement between two measurements of the same images."""

import math

import numpy as np
from scipy import special

LIMIT_DEVIATIONS = 1.96
UPPER_QUANTILE = 0.975  # of a 95% interval
MIN_INTERVAL_COUNT = 3


def _compute_iccs(predicted: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Two-way ICCs of single measurements by two raters, with the intervals of McGraw and Wong (1996)."""
    count = len(label)
    difference = predicted - label
    # The mean squares of the analysis of variance.
    images = (predicted + label).var(ddof=1) / 2
    raters = count * difference.mean() ** 2 / 2
    residual = difference.var(ddof=1) / 2
    if not images + residual:
        return {}
    absolute = (images - residual) / (images + residual + 2 * (raters - residual) / count or math.nan)
    iccs = {"icc": absolute, "icc_consistency": (images - residual) / (images + residual)}
    if count < MIN_INTERVAL_COUNT or not residual or absolute >= 1:
        return iccs

    ratio, quantile = images / residual, special.fdtri(count - 1, count - 1, UPPER_QUANTILE)
    iccs["icc_consistency_low"] = (ratio / quantile - 1) / (ratio / quantile + 1)
    iccs["icc_consistency_high"] = (ratio * quantile - 1) / (ratio * quantile + 1)

    rater_weight = 2 * absolute / (count * (1 - absolute))
    rater_term, residual_term = rater_weight * raters, (1 + rater_weight * (count - 1)) * residual
    degrees_of_freedom = (rater_term + residual_term) ** 2 / (rater_term**2 + residual_term**2 / (count - 1))
    low_quantile = special.fdtri(count - 1, degrees_of_freedom, UPPER_QUANTILE)
    high_quantile = special.fdtri(degrees_of_freedom, count - 1, UPPER_QUANTILE)
    error = 2 * raters + (count - 2) * residual
    iccs["icc_low"] = count * (images - low_quantile * residual) / (low_quantile * error + count * images)
    iccs["icc_high"] = count * (high_quantile * images - residual) / (error + count * high_quantile * images)
    return iccs


def compute_agreement(predicted: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Bland and Altman's bias and limits, ICC(2,1) as `icc` and ICC(3,1) as `icc_consistency`, with 95% intervals.

    Pairs that contain NaN are ignored, and a statistic that is undefined is omitted.
    """
    is_complete = ~(np.isnan(predicted) | np.isnan(label))
    predicted, label = predicted[is_complete], label[is_complete]
    difference = predicted - label
    statistics: dict[str, float] = {"images": len(label)}
    if len(label):
        statistics |= {"median_absolute_error": np.median(abs(difference)), "bias": difference.mean()}
    if len(label) > 1:
        half_width = LIMIT_DEVIATIONS * difference.std(ddof=1)
        statistics |= {"limit_low": statistics["bias"] - half_width, "limit_high": statistics["bias"] + half_width}
        statistics |= _compute_iccs(predicted, label)
    return statistics
