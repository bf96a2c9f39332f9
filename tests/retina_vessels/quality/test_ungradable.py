"""An obscured or degraded image is measured as its clean original is, or is suspect.

The photograph is from FIVES and the angiogram from ROSSA's test part, which the quality model never saw.
"""

import io

import cv2
import numpy as np
import pytest
from helpers import compute_dice, save_image
from PIL import Image

from retina_vessels import segment

ROWS, COLUMNS = np.indices((960, 1024))
RADII = np.hypot(ROWS - 480, COLUMNS - 512)
SCAN_ROWS = np.indices((320, 320))[0]
COMPARED_COLUMNS = ("vessel_density", "length_scale_free", "branch_points")


@pytest.fixture(scope="module")
def fundus(data_directory):
    image = Image.open(data_directory / "FIVES_sample/images/2_A.jpg").resize((1024, 1024), Image.LANCZOS)
    return np.array(image)[32:-32]


@pytest.fixture(scope="module")
def scan(data_directory):
    return np.array(Image.open(data_directory / "ROSSA/test/image/231.png").convert("L"))


@pytest.fixture(scope="module")
def fundus_result(fundus):
    return segment(fundus)


@pytest.fixture(scope="module")
def scan_result(scan):
    return segment(scan)


def cover(pixels, colour, opacity):
    opacity = (opacity * (cv2.medianBlur(pixels.max(2), 5) > 14)).clip(0, 1)[..., None]
    return np.uint8(pixels * (1 - opacity) + opacity * colour)


def compress(pixels, quality, size=None):
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.resize(size or image.size, Image.LANCZOS).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def assert_correct_or_suspect(result, control):
    assert result.status in ("ok", "suspect")
    if result.status == "ok":
        assert result.row["vessel_density"] is not None
        for column in COMPARED_COLUMNS:
            assert result.row[column] in (None, pytest.approx(control.row[column], rel=0.1)), column


def test_clean_images_are_wholly_gradable(fundus_result, scan_result):
    for result in (fundus_result, scan_result):
        assert (result.status, result.row["gradable_fraction"]) == ("ok", 1)
        assert "ungradable" not in result.classes
        assert 0.4 < result.row["quality_score"] <= 1


UPPER_HALF = (500 + (COLUMNS - 512) ** 2 / 4000 - ROWS) / 60
GLARE = 1.6 * np.exp(-((COLUMNS - 400) ** 2 + (ROWS - 480) ** 2) / 80_000)
LASH_AREA = (ROWS < 340) & (abs(COLUMNS - 512) < 370)
LASHES = cv2.GaussianBlur(np.float32(LASH_AREA & (COLUMNS % 22 < 7)), (0, 0), 2.5) / 2
OCCLUSIONS = {
    "eyelid": ((225, 170, 140), UPPER_HALF, UPPER_HALF > 0.5),
    "shadow": (0, UPPER_HALF, UPPER_HALF > 0.5),
    "glare": (255, GLARE, GLARE > 0.5),
    "lashes": (0, LASHES, LASH_AREA),
}


@pytest.mark.parametrize("name", OCCLUSIONS)
def test_occlusion_is_ungradable(fundus, fundus_result, name):
    colour, opacity, is_covered = OCCLUSIONS[name]
    result = segment(cover(fundus, colour, opacity))
    assert_correct_or_suspect(result, fundus_result)
    ungradable = result.classes["ungradable"]
    assert compute_dice(ungradable, is_covered & (fundus.max(2) > 14)) > 0.8
    assert not result.mask[ungradable].any()
    assert result.row["quality_score"] < fundus_result.row["quality_score"]


DEGRADATIONS = {
    "underexposed": lambda pixels: compress(
        pixels * 0.15 + np.random.default_rng(0).normal(0, 1.5, pixels.shape) * (pixels.max(2, keepdims=True) > 14), 90
    ),
    "overexposed": lambda pixels: np.uint8((pixels * 6.0 * (pixels.max(2, keepdims=True) > 14)).clip(0, 255)),
    "thumbnail": lambda pixels: compress(pixels, 75, (320, 300)),
    "half size": lambda pixels: compress(pixels, 60, (512, 480)),
}


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_degraded_photograph_is_correct_or_suspect(fundus, fundus_result, name):
    assert_correct_or_suspect(segment(DEGRADATIONS[name](fundus)), fundus_result)


def test_ragged_bright_rim_has_no_vessels_and_mirrors(fundus):
    angles = np.arctan2(ROWS - 480, COLUMNS - 512)
    depth = RADII - 455 + 12 * np.sin(7 * angles) + 6 * np.sin(23 * angles)
    pixels = cover(fundus, (250, 235, 205), (depth / 6).clip(0, 1) * (0.85 + 0.15 * np.sin(depth / 3)))
    result, mirrored = segment([pixels, pixels[:, ::-1]])
    assert result.mask[depth > 0].sum() < 0.005 * result.mask.sum()
    for column in ("quality_score", "gradable_fraction"):
        assert mirrored.row[column] == pytest.approx(result.row[column], abs=0.005)
    assert compute_dice(mirrored.classes["ungradable"][:, ::-1], result.classes["ungradable"]) > 0.99


SCAN_FAULTS = {
    "blink": ((SCAN_ROWS >= 100) & (SCAN_ROWS < 200), 0, 0),
    "motion lines": ((SCAN_ROWS >= 40) & (SCAN_ROWS % 35 // 2 == 3), 0, 230),
    "shadow": (SCAN_ROWS < 107, 0.25, 0),
}


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("name", SCAN_FAULTS)
def test_scan_fault_is_ungradable(scan, scan_result, name, is_transposed):
    is_faulty, gain, offset = SCAN_FAULTS[name]
    is_faulty = is_faulty.T if is_transposed else is_faulty
    result = segment(np.uint8(np.where(is_faulty, gain * scan + offset, scan)))
    assert_correct_or_suspect(result, scan_result)
    assert result.classes["ungradable"][is_faulty].mean() > 0.8
    assert result.classes["ungradable"][~is_faulty].mean() < 0.1


def test_nonperfusion_is_gradable(data_directory, scan):
    large_vessels = np.array(Image.open(data_directory / "ROSSA/test/label/231.png").convert("L")) > 0
    is_lost = np.hypot(SCAN_ROWS - 90, SCAN_ROWS.T - 230) < 60
    noise_floor = np.random.default_rng(0).uniform(0, np.percentile(scan, 5), scan.shape)
    result = segment(np.uint8(np.where(is_lost & ~large_vessels, noise_floor, scan)))
    assert (result.status, result.row["gradable_fraction"]) == ("ok", 1)


def test_edited_ungradable_mask_is_measured(scan, tmp_path):
    save_image(tmp_path / "in/scan.png", scan * ~SCAN_FAULTS["blink"][0])
    assert segment(tmp_path / "in", tmp_path / "out")[0].status == "suspect"
    save_image(tmp_path / "out/classes/ungradable/scan.png.png", np.uint8(SCAN_ROWS < 32) * 255)
    (result,) = segment(tmp_path / "in", tmp_path / "out")
    assert (result.row["corrected"], result.row["gradable_fraction"]) == ("ungradable", pytest.approx(0.9))
