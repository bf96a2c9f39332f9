import numpy as np
import pytest
from helpers import compute_dice
from PIL import Image, ImageDraw

from custom_nets.imaging.field_of_view import FieldDetector, detect_field
from custom_nets.io.labels import read_label
from custom_nets.io.readers import read_image


@pytest.fixture(scope="module")
def disc(photograph):
    """The photograph cut to a known circle, and that circle."""
    y, x = np.indices(photograph.shape[:2]) + 0.5
    fov_mask = np.hypot(x - 385, y - 352) < 330
    return photograph * fov_mask[..., None], fov_mask


def add_caption(pixels):
    image = Image.fromarray(pixels)
    for placement in ((4, 4), (4, 670), (640, 4)):
        ImageDraw.Draw(image).text(placement, "OD 2026-01-01", "white", font_size=22)
    return np.array(image)


def pad_pair(pixels, fov_mask, value):
    margins = [(150, 90), (400, 260)]
    return np.pad(pixels, [*margins, (0, 0)], constant_values=value), np.pad(fov_mask, margins)


def add_noise(pixels):
    return (pixels + np.random.default_rng(0).normal(8, 3, pixels.shape)).clip(0, 255).astype(np.uint8)


def frame_on_page(pixels, fov_mask):
    pixels, fov_mask = pad_pair(pixels, fov_mask, 255)
    ImageDraw.Draw(image := Image.fromarray(pixels)).rectangle((30, 30, 1420, 915), outline="black", width=8)
    return np.array(image), fov_mask


def rotate_pair(pixels, fov_mask):
    rotated = Image.fromarray(pixels).rotate(30, Image.BICUBIC, expand=True, fillcolor="white")
    return np.array(rotated), np.array(Image.fromarray(fov_mask).rotate(30, expand=True))


VARIANTS = {
    "on a framed page": frame_on_page,
    "rotated with white fill": rotate_pair,
    "only corners outside": lambda pixels, fov_mask: (pixels[137:-139, 98:-118], fov_mask[137:-139, 98:-118]),
    "plain": lambda pixels, fov_mask: (pixels, fov_mask),
    "wide black border": lambda pixels, fov_mask: pad_pair(pixels, fov_mask, 0),
    "on a white page": lambda pixels, fov_mask: pad_pair(pixels, fov_mask, 255),
    "cut at the top and bottom": lambda pixels, fov_mask: (pixels[120:-120], fov_mask[120:-120]),
    "cut, within a border": lambda pixels, fov_mask: pad_pair(pixels[120:-120], fov_mask[120:-120], 0),
    "cut on all sides": lambda pixels, fov_mask: (pixels[80:-80, 110:-130], fov_mask[80:-80, 110:-130]),
    "caption": lambda pixels, fov_mask: (add_caption(pixels), fov_mask),
    "white surround": lambda pixels, fov_mask: (np.where(fov_mask[..., None], pixels, 255), fov_mask),
    "grey surround": lambda pixels, fov_mask: (np.where(fov_mask[..., None], pixels, 128), fov_mask),
    "noisy surround": lambda pixels, fov_mask: (add_noise(pixels), fov_mask),
    "dark": lambda pixels, fov_mask: (pixels // 10, fov_mask),
    "red-free": lambda pixels, fov_mask: (pixels[..., 1:2], fov_mask),
    "one side unlit": lambda pixels, fov_mask: (
        (pixels * np.linspace(-0.3, 1, 790).clip(0)[:, None]).astype("u1"),
        fov_mask,
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_circle_is_detected(disc, variant):
    pixels, fov_mask = VARIANTS[variant](*disc)
    field = detect_field(pixels, circular=True)
    assert field.diameter == pytest.approx(660, rel=0.008)
    assert compute_dice(field.rasterize(*fov_mask.shape), fov_mask) > 0.993


@pytest.mark.parametrize("surround", [0, 128, 255])
def test_angiogram_border_is_cropped_exactly(angiogram, surround):
    framed = np.pad(angiogram, [(37, 210), (400, 91)], constant_values=surround)[..., None]
    field = detect_field(framed, circular=False)
    assert field.box == (slice(37, 357), slice(400, 720))
    assert field.rasterize(*framed.shape[:2]).sum() == 320 * 320


def test_borderless_angiograms_keep_the_whole_frame(data_directory):
    for path in (data_directory / "ROSSA").glob("*/image/*.png"):
        assert detect_field(read_image(path).pixels, circular=False).shape == "whole frame", path


def test_field_contains_the_labelled_vessels_of_every_camera(data_directory):
    pairs = [(path, path.with_name(f"{path.stem}_1stHO.png")) for path in data_directory.glob("CHASE_DB1/*.jpg")]
    pairs += [(path, data_directory / f"HRF/manual1/{path.stem}.tif") for path in data_directory.glob("HRF/images/01*")]
    pairs += [
        (path, data_directory / f"FIVES_sample/labels/{path.stem}.png")
        for path in data_directory.glob("FIVES_sample/images/*")
    ]
    assert len(pairs) == 41
    for image, label in pairs:
        field, vessels = detect_field(read_image(image).pixels, circular=True), read_label(label)
        assert field.shape == "circle", image
        assert field.rasterize(*vessels.shape)[vessels].mean() > 0.995, image


def test_vessels_that_reach_a_white_border_do_not_hide_it(data_directory):
    for path in sorted(data_directory.glob("ROSSA/val/image/*.png"))[:20]:
        framed = np.pad(read_image(path).pixels, [(10, 10), (10, 10), (0, 0)], constant_values=255)
        assert detect_field(framed, circular=False).box == (slice(10, 330), slice(10, 330)), path


@pytest.mark.parametrize("page_colour", [0, 255])
def test_second_eye_is_counted(disc, page_colour):
    page = pad_pair(*disc, page_colour)[0]
    assert [FieldDetector(pixels).count_fields() for pixels in (page, np.hstack([page, page[:, ::-1]]))] == [1, 2]
