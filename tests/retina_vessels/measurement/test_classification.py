import numpy as np
import pytest
from vessel_drawing import SIZE, X, Y, draw_bar, draw_centred_bar, make_retina, make_score_map

from retina_vessels.types import Structure


def classify(mask, scores, **options):
    retina = make_retina(mask, artery_scores=make_score_map(scores), **options)
    return retina.get_mask(Structure.ARTERY), retina.get_mask(Structure.VEIN)


def compute_iou(actual, expected):
    return (actual & expected).sum() / (actual | expected).sum()


@pytest.mark.parametrize("degrees", [30, 80])
@pytest.mark.parametrize("spacing_um", [None, (10, 14)])
def test_vessel_keeps_its_class_through_crossing(degrees, spacing_um):
    artery, vein = draw_centred_bar(300, 5, 8), draw_centred_bar(300, 5 + degrees, 11)
    scores = 3.0 * artery - 3.0 * vein
    scores[artery & (X > 215)] = -0.03  # one whole segment leans the wrong way
    scores[vein & (abs(Y - 150) < 8)] = 3  # and so does a stretch of another
    artery_mask, vein_mask = classify(artery | vein, scores, spacing_um=spacing_um)
    assert compute_iou(artery_mask, artery) > 0.95
    assert compute_iou(vein_mask, vein) > 0.95
    assert artery_mask[200, 200] and vein_mask[200, 200]


@pytest.mark.parametrize(("branch_score", "is_artery"), [(-0.03, True), (-3, False)])
def test_branch_takes_class_of_trunk_unless_its_scores_are_clear(branch_score, is_artery):
    trunk, branch = draw_centred_bar(300, 0, 10), draw_bar((200, 200), 100, 90, 5)
    artery_mask, vein_mask = classify(trunk | branch, np.where(trunk, 3, branch_score))
    assert (artery_mask[280, 200], vein_mask[280, 200]) == (is_artery, not is_artery)


@pytest.mark.parametrize("fill_fraction", [0, 0.02, 0.5, 1])
def test_classes_cover_exactly_the_vessels_in_the_field(fill_fraction):
    random = np.random.default_rng(0)
    mask = random.random((SIZE, SIZE)) < fill_fraction
    fov_mask = np.hypot(X - 250, Y - 150) < 60
    artery_mask, vein_mask = classify(mask, random.normal(size=mask.shape), fov_mask=fov_mask)
    np.testing.assert_array_equal(artery_mask | vein_mask, mask & fov_mask)


def test_isolated_pixel_takes_its_own_score():
    mask = np.zeros((SIZE, SIZE), bool)
    mask[100, [150, 250]] = True
    artery_mask, vein_mask = classify(mask, X - 200, fov_mask=(X > 120) & (Y > 50))
    assert (np.argwhere(artery_mask).tolist(), np.argwhere(vein_mask).tolist()) == ([[100, 250]], [[100, 150]])
