import cv2
import numpy as np
import pytest
import skimage.data

from retina_vessels import segment


def mask_to_circle(pixels):
    y, x = np.indices(pixels.shape[:2])
    return pixels * (np.hypot(y - 256, x - 256) < 250)[..., None]


def draw_leaf():
    pixels = np.full((512, 512, 3), (90, 150, 60), np.uint8)
    cv2.line(pixels, (256, 0), (256, 512), (40, 80, 30), 6)
    for row in range(60, 640, 45):
        cv2.polylines(pixels, [np.array([(0, row - 130), (256, row), (512, row - 130)])], False, (40, 80, 30), 2)
    return mask_to_circle(pixels)


def draw_external_eye():
    pixels = np.full((512, 512, 3), (205, 150, 125), np.uint8)
    cv2.ellipse(pixels, (256, 256), (230, 120), 0, 0, 360, (235, 228, 222), -1)
    for radius, colour in ((110, (100, 65, 35)), (45, (10, 10, 10))):
        cv2.circle(pixels, (256, 256), radius, colour, -1)
    return mask_to_circle(cv2.GaussianBlur(pixels, (0, 0), 2))


@pytest.mark.parametrize(
    ("degrade", "reason"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 4), "blurred"),
        (lambda pixels: np.hstack([pixels, pixels]), "2 fields of view"),
        (lambda pixels: pixels[..., 1] > 100, "a mask"),
        (
            lambda pixels: np.where(np.indices(pixels.shape)[0] < 330, pixels[300, 500] * (pixels > 20), pixels),
            "obscured",
        ),
        (lambda pixels: pixels // 25, "too dark"),
        (lambda pixels: pixels[160:560, 200:600], "no field"),
        (lambda pixels: pixels[::4, ::4], "too coarse"),
        (lambda _: skimage.data.astronaut(), "no field"),
        (lambda _: skimage.data.brick(), "not a retina"),
        (lambda _: skimage.data.coffee(), "not a retina"),
        (lambda _: 255 - skimage.data.gravel()[:320, :320], "not a retina"),
        (lambda _: mask_to_circle(cv2.resize(skimage.data.chelsea(), (512, 512))), "not a retina"),
        (lambda _: draw_leaf(), "not a retina"),
        (lambda _: draw_external_eye(), "not a retina"),
        (lambda _: np.random.default_rng(0).random((320, 320)), "not a retina|implausible"),
        (lambda _: mask_to_circle(skimage.data.immunohistochemistry()), "not a retina|implausible"),
    ],
)
def test_degraded_or_non_retinal_image_is_suspect(photograph, degrade, reason):
    result = segment(degrade(photograph))
    assert result.status == "suspect"
    assert any(arguments in result.message for arguments in reason.split("|")), result.message


@pytest.mark.parametrize("value", [0, 130, 255])
def test_blank_image_fails(value):
    result = segment(np.full((300, 400, 3), value, np.uint8))
    assert (result.status, result.message, result.mask) == ("failed", "the image is blank", None)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_angiogram_with_a_long_blink_is_suspect(angiogram, is_transposed):
    pixels = angiogram.copy()
    pixels[100:200] = 0
    result = segment(pixels.T if is_transposed else pixels)
    assert (result.status, "partly obscured" in result.message) == ("suspect", True)
    assert result.row["gradable_fraction"] == pytest.approx(220 / 320, abs=0.03)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_angiogram_with_many_motion_lines_is_suspect(angiogram, is_transposed):
    pixels = angiogram.copy()
    pixels[::18] = 230
    result = segment(pixels.T if is_transposed else pixels)
    assert (result.status, "motion" in result.message) == ("suspect", True)
