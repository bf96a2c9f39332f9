import numpy as np
import pytest
import torch

from custom_nets.transforms import ExtractAnatomyd, RestoreAnatomyd, RestoreToInputd, ScoreAnatomyd
from custom_nets.types import CropGeometry, FieldOfView

# The network's 200×160 pixels cover the image from (50, 20), at two image pixels each.
GEOMETRY = CropGeometry((slice(20, 340), slice(50, 450)), (360, 500), (160, 200))


def draw_circle_logits(x, y, radius):
    rows, columns = np.mgrid[:160, :200] + 0.5
    return np.clip(4 * (radius - np.hypot(columns - x, rows - y)), -12, 12)


def make_item(disc_logits, fovea_logits):
    artery_logits = np.full((160, 200), -12.0)
    artery_logits[10:14] = 8
    vein_logits = np.roll(artery_logits, 130, 0)
    return {
        "pred": torch.from_numpy(np.stack([artery_logits, vein_logits, disc_logits, fovea_logits])).float(),
        "geometry": GEOMETRY,
        "fov_mask": torch.ones(1, 160, 200, dtype=torch.bool),
        "field_of_view": FieldOfView.from_frame(360, 500),
    }


def extract_landmarks(disc_logits, fovea_logits):
    return ExtractAnatomyd()(make_item(disc_logits, fovea_logits))["anatomy"].landmarks


def test_landmarks_and_scores_are_in_image_coordinates():
    anatomy = ExtractAnatomyd()(make_item(draw_circle_logits(50, 80, 15), draw_circle_logits(125.3, 90, 6)))["anatomy"]
    assert anatomy.landmarks.disc.centre == pytest.approx((150, 180), abs=0.2)
    assert anatomy.landmarks.disc.diameter == pytest.approx(60, abs=0.7)
    assert anatomy.landmarks.fovea == pytest.approx((300.6, 200), abs=0.3)
    assert anatomy.artery_scores.sample(np.array([[200, 44], [200, 304]])).tolist() == [20, -20]


def test_fovea_at_an_implausible_distance_from_the_disc_is_ignored():
    fovea_logits = np.maximum(draw_circle_logits(70, 80, 8), draw_circle_logits(125, 90, 6).clip(max=0))
    assert extract_landmarks(draw_circle_logits(50, 80, 15), fovea_logits).fovea == pytest.approx((300, 200), abs=0.5)


def test_absent_and_tiny_landmarks_are_none():
    landmarks = extract_landmarks(draw_circle_logits(50, 80, 4.5), draw_circle_logits(125, 90, 6).clip(max=-3))
    assert (landmarks.disc, landmarks.fovea) == (None, None)


def test_restored_masks_score_against_a_label_map():
    item = ExtractAnatomyd()(make_item(draw_circle_logits(50, 80, 15), draw_circle_logits(125, 90, 6)))
    item = RestoreAnatomyd(RestoreToInputd(classes=["artery", "vein"]))(item)
    rows, columns = np.mgrid[:360, :500] + 0.5
    label = np.zeros((3, 360, 500), bool)
    label[0, 40:48, 50:450] = True
    label[1, 300:308, 50:450] = True
    label[2] = np.hypot(columns - 150, rows - 180) < 30
    assert list(item["classes"]) == ["artery", "vein", "disc"]
    assert np.array_equal(item["pred"][0], label[0] | label[1])
    scores = ScoreAnatomyd()(item | {"label": torch.from_numpy(label)})["scores"]
    assert scores["dice"] == 1
    assert scores["dice_disc"] > 0.98


def test_disc_outline_is_at_disc_threshold():
    logits = draw_circle_logits(50, 80, 15) / 4  # they fall by 1 for each pixel of the network, which is 2 of the image
    disc = ExtractAnatomyd(disc_threshold=0.9)(make_item(logits, logits))["anatomy"].landmarks.disc
    assert disc.diameter == pytest.approx(4 * (15 - np.log(9)), abs=0.7)


@pytest.mark.parametrize("false_peak", [(175, 80), (80, 148)], ids=["too far", "too steep"])
def test_of_two_equal_peaks_the_disc_selects_one_and_no_disc_gives_none(false_peak):
    fovea_logits = np.maximum(draw_circle_logits(*false_peak, 8), draw_circle_logits(125, 90, 6))
    assert extract_landmarks(draw_circle_logits(50, 80, 15), fovea_logits).fovea == pytest.approx((300, 200), abs=0.5)
    assert extract_landmarks(np.full((160, 200), -12.0), fovea_logits).fovea is None


def test_only_peak_is_the_fovea_in_a_rotated_image():
    fovea = extract_landmarks(draw_circle_logits(100, 40, 15), draw_circle_logits(100, 115, 6)).fovea
    assert fovea == pytest.approx((250, 250), abs=0.5)
