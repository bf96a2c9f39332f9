import numpy as np
import pytest

from custom_nets.metrics.agreement import compute_agreement


def test_icc_equals_analysis_of_variance():
    table = np.array([[9, 2], [6, 1], [8, 4], [7, 1], [10, 5], [6, 2]], float)
    rows, columns = 2 * table.mean(1).var(ddof=1), 6 * table.mean(0).var(ddof=1)
    error = ((table - table.mean(1)[:, None] - table.mean(0) + table.mean()) ** 2).sum() / 5
    actual = compute_agreement(*table.T)
    assert actual["icc"] == pytest.approx((rows - error) / (rows + error + 2 * (columns - error) / 6))
    assert (actual["bias"], actual["median_absolute_error"]) == pytest.approx((31 / 6, 5))


@pytest.mark.parametrize(("name", "rater_deviation", "tolerance"), [("icc_consistency", 2, 0.02), ("icc", 0.15, 0.03)])
def test_intervals_cover_the_true_icc_in_95_percent_of_studies(name, rater_deviation, tolerance):
    generator = np.random.default_rng(0)
    true_icc = 1 / (1 + 0.5**2 + (rater_deviation**2 if name == "icc" else 0))
    is_covered = []
    for _ in range(1500):
        ratings = generator.normal(size=15) + generator.normal(0, rater_deviation, (2, 1))
        statistics = compute_agreement(*(ratings + generator.normal(0, 0.5, ratings.shape)))
        is_covered.append(statistics[f"{name}_low"] < true_icc < statistics[f"{name}_high"])
    assert np.mean(is_covered) == pytest.approx(0.95, abs=tolerance)


def test_constant_offset_lowers_only_absolute_agreement_and_nan_is_ignored():
    label = np.array([1, 2, 3, 4, np.nan])
    statistics = compute_agreement(label + 2, label)
    assert (statistics["images"], statistics["bias"], statistics["icc_consistency"]) == (4, 2, 1)
    assert statistics["icc"] == pytest.approx(5 / 11)
