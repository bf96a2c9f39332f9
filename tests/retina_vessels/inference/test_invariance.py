"""The mask is invariant to how an image is saved, framed and scaled."""

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import COLOUR_FORMATS, GREY_FORMATS, compute_dice
from PIL import Image, ImageDraw

from retina_vessels import segment


@pytest.fixture(scope="module")
def plain(photograph):
    return segment(photograph, field_mm=13)


@pytest.fixture(scope="module")
def angiogram_result(angiogram):
    return segment(angiogram, field_mm=3)


@pytest.mark.parametrize("name", ["12bit.png", "rotated.jpg", "ybr_jpeg.dcm"])
def test_photograph_mask_is_invariant_to_file_format(photograph, plain, tmp_path, name):
    COLOUR_FORMATS[name][0](tmp_path / name, photograph)
    assert compute_dice(segment(tmp_path / name).mask, plain.mask) > 0.97


@pytest.mark.parametrize("name", GREY_FORMATS)
def test_angiogram_mask_is_invariant_to_file_format(angiogram, angiogram_result, tmp_path, name):
    GREY_FORMATS[name][0](tmp_path / name, angiogram)
    assert compute_dice(segment(tmp_path / name).mask, angiogram_result.mask) > 0.999


def add_caption(pixels):
    ImageDraw.Draw(image := Image.fromarray(pixels)).text((4, 4), "OD 2026-01-01", "white", font_size=22)
    return np.array(image)


def replace_surround(value):
    return lambda pixels: np.where(pixels[..., :1] > 40, pixels, value)


@pytest.mark.parametrize(
    ("change", "min_dice"),
    [
        (add_caption, 0.985),
        (replace_surround(255), 0.96),
        (replace_surround(128), 0.96),
        (lambda pixels: pixels // 4, 0.93),
        (lambda pixels: (pixels * [1.6, 1, 1]).clip(0, 255).astype(np.uint8), 0.93),
        (lambda pixels: pixels[..., 1], 0.93),
    ],
    ids=["caption", "white surround", "grey surround", "dark", "red-saturated", "red-free"],
)
def test_photograph_mask_is_invariant_to_surround_and_colour(photograph, plain, change, min_dice):
    result = segment(change(photograph))
    assert (result.status, result.row["bundle"]) == ("ok", "vfgsnet_fundus")
    assert compute_dice(result.mask, plain.mask) > min_dice
    rim = cv2.morphologyEx((photograph[..., 0] > 40).astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((9, 9))) > 0
    assert result.mask[rim].mean() < 0.04


def test_segment_is_invariant_to_padding_and_cropping(photograph, plain, angiogram, angiogram_result):
    bordered = segment(np.pad(photograph, [(300, 100), (50, 700), (0, 0)]))
    assert compute_dice(bordered.mask[300:-100, 50:-700], plain.mask) > 0.96
    assert bordered.row["vessel_density"] == pytest.approx(plain.row["vessel_density"], rel=0.02)
    assert compute_dice(segment(photograph[100:-100]).mask, plain.mask[100:-100]) > 0.94
    framed = segment(np.pad(angiogram, [(30, 100), (50, 70)]), field_mm=3)
    expected = angiogram_result.measurements
    expected |= {"fovea_x_px": expected["fovea_x_px"] + 50, "fovea_y_px": expected["fovea_y_px"] + 30}
    assert framed.measurements == pytest.approx(expected)


@pytest.mark.parametrize("factor", [0.5, 2, 3.2])
@pytest.mark.parametrize("kind", ["photograph", "angiogram"])
def test_metric_measurements_are_invariant_to_resolution(angiogram, kind, factor):
    pixels = skimage.data.retina() if kind == "photograph" else angiogram
    size = [round(side * factor) for side in pixels.shape[1::-1]]
    expected, actual = segment([pixels, Image.fromarray(pixels).resize(size, Image.LANCZOS)], field_mm=10)
    coarse = kind == "angiogram" and factor < 1  # its vessels are then one or two pixels wide
    assert compute_dice(cv2.resize(actual.mask.astype("f4"), pixels.shape[1::-1]) > 0.5, expected.mask) > (
        0.8 if coarse else 0.88
    )
    for name in ("vessel_density", "length_mm", "calibre_mean_um"):
        assert actual.row[name] == pytest.approx(expected.row[name], rel=0.25 if coarse else 0.08), name
    assert actual.status == ("suspect" if coarse else "ok")


def test_modality_selects_the_bundle_and_a_mismatch_is_suspect(photograph, plain, angiogram, angiogram_result):
    assert [result.row["bundle"] for result in (plain, angiogram_result)] == ["vfgsnet_fundus", "pgmamba_rossa"]
    for pixels, bundle in ((photograph[::2, ::2], "pgmamba_rossa"), (angiogram, "vfgsnet_fundus")):
        assert segment(pixels, bundle=bundle).message.startswith("wrong modality")
