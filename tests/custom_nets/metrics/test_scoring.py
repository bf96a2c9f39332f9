import math

import numpy as np
import pytest
import torch
from monai import metrics
from scipy import ndimage

from custom_nets.metrics.scoring import EvaluationPair, score_pair
from custom_nets.metrics.summary import compute_mean_interval


def make_blobs(seed):
    noise = np.random.default_rng(seed).normal(size=(2, 60, 83))
    smooth = ndimage.gaussian_filter(np.stack([noise[0], noise[0] + noise[1] / 2]), (0, 3, 3))
    return (0.3 + 4 * smooth).clip(0, 1).astype(np.float32)


def score_masks(mask, target, field=None):
    return score_pair(EvaluationPair(mask, mask.astype("f4"), target, field), "image" if field is None else "field")


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_monai_and_scipy(seed):
    probability, label = make_blobs(seed)
    actual = score_pair(EvaluationPair(probability > 0.5, probability, label, None), "image")
    pair = [torch.from_numpy(array > 0.5).float()[None, None] for array in (probability, label)]
    confusion = metrics.get_confusion_matrix(*pair)
    expected = {
        "dice": metrics.compute_dice(*pair),
        "iou": metrics.compute_iou(*pair),
        "hd95": metrics.compute_hausdorff_distance(*pair, include_background=True, percentile=95),
        "assd": metrics.compute_average_surface_distance(*pair, include_background=True, symmetric=True),
        **{name: metrics.compute_confusion_matrix_metric(name, confusion) for name in ("sensitivity", "specificity")},
    }
    assert {name: actual[name] for name in expected} == pytest.approx(
        {k: v.item() for k, v in expected.items()}, rel=1e-5
    )

    band = ndimage.binary_dilation(label > 0.5, iterations=5) ^ ndimage.binary_erosion(label > 0.5, iterations=5)
    bins = [band & (np.minimum(probability * 15 // 1, 14) == index) for index in range(15)]
    error = sum(b.sum() / band.sum() * abs(probability[b].mean() - label[b].mean()) for b in bins if b.any())
    assert actual["calibration_error_band"] == pytest.approx(error, rel=1e-3)
    thin = (label > 0.5) & (ndimage.distance_transform_edt(label > 0.5) < 1.6)
    assert actual["recall_by_depth_thin"] == pytest.approx((probability > 0.5)[thin].mean())


def test_probability_scores_equal_worked_example():
    probability, label = np.array([[0.9, 0.5, 0.0, 0.2]], "f4"), np.array([[1, 0.5, 0, 0]], "f4")
    actual = score_pair(EvaluationPair(probability > 0.5, probability, label, None), "image")
    assert [actual[name] for name in ("soft_dice", "mae", "brier", "calibration_error")] == pytest.approx(
        [2 * 1.15 / 3.1, 0.3 / 4, 0.05 / 4, 0.3 / 4], rel=1e-5
    )


def test_missed_thin_vessel_lowers_cldice_more_than_dice():
    target = np.zeros((60, 1000), bool)
    target[10:19], target[40] = True, True
    mask = target.copy()
    mask[40] = False
    actual = score_masks(mask, target)
    assert (actual["dice"], actual["cldice"]) == pytest.approx((18 / 19, 2 / 3), abs=0.005)
    assert (actual["recall_thin"], actual["recall_wide"], actual["recall_by_depth_thin"]) == pytest.approx(
        (0, 1, 2 / 3)
    )
    assert score_masks(mask, target, field=np.indices(target.shape)[0] < 30)["dice"] == 1


def test_empty_prediction_gets_the_worst_finite_scores():
    target = make_blobs(0)[1] > 0.5
    actual = score_masks(np.zeros_like(target), target)
    assert (actual["dice"], actual["cldice"], actual["hd95"]) == (0, 0, math.hypot(60, 83))
    assert not np.isnan(list(actual.values())).any()
    nothing = score_masks(np.zeros_like(target), np.zeros_like(target))
    assert (nothing["dice"], nothing["hd95"]) == (1, 0)


def test_bootstrap_resamples_subjects():
    values = np.random.default_rng(0).normal(size=200)
    twice = compute_mean_interval(values.repeat(2), np.arange(200).repeat(2))
    assert twice["ci_high"] - twice["ci_low"] == pytest.approx(2 * 1.96 * values.std() / math.sqrt(200), rel=0.08)
