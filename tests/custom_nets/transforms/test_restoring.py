import cv2
import numpy as np
import pytest
import torch
from helpers import compute_dice
from scipy import ndimage, special

from custom_nets.errors import InputError
from custom_nets.io.readers import create_image
from custom_nets.transforms import CropToFieldd, MatchLabeld, RestoreToInputd


def make_spotted_field(generator):
    """A image of any size whose field, perhaps cut by the frame, contains one bright spot; and the spot's centre."""
    size = generator.integers(200, 1500, 2)
    size[1] = np.clip(size[1], size[0] / 2, size[0] * 2)
    centre, radius = size * generator.uniform(0.45, 0.55, 2), size.min() * generator.uniform(0.3, 0.56)
    spot, offset = centre + generator.uniform(-0.4, 0.4, 2) * radius, np.indices(size).transpose(1, 2, 0)
    bump = np.exp(-((offset - spot) ** 2).sum(2) / (0.08 * radius) ** 2)
    return ((0.4 + 0.5 * bump) * (np.linalg.norm(offset - centre, axis=2) < radius)), spot


@pytest.mark.parametrize("seed", range(18))
def test_any_size_crop_and_scale_maps_back_to_the_same_pixels(seed):
    generator = np.random.default_rng(seed)
    pixels, spot = make_spotted_field(generator)
    settings = [{"diameter": int(generator.integers(200, 900))}, {"frame_size": (256, 320)}, {}][seed % 3]
    data = CropToFieldd("green", True, **settings)(
        {"image": create_image(pixels), "label": torch.tensor(pixels > 0.65)[None]}
    )
    restored = RestoreToInputd()({**data, "pred": 20 * (data["image"] - 0.65)})
    assert restored["pred"].shape == (1, *pixels.shape)
    assert ndimage.center_of_mass(restored["pred"][0].numpy()) == pytest.approx(spot, abs=0.25)
    label = MatchLabeld(detail=2)(data)["label"][0].numpy()
    brightness = (data["image"][0].numpy() - 0.5).clip(0)
    assert (np.array(ndimage.center_of_mass(label)) - 0.5) / 2 == pytest.approx(
        ndimage.center_of_mass(brightness), abs=0.25
    )


def test_mask_is_empty_outside_the_field():
    pixels = make_spotted_field(np.random.default_rng(0))[0]
    data = CropToFieldd("green", True, 300)({"image": create_image(pixels)})
    assert compute_dice(RestoreToInputd()({**data, "pred": data["image"] + 9})["pred"][0].numpy(), pixels > 0) > 0.995


def test_small_components_are_removed_with_8_connectivity():
    data = CropToFieldd("green", False)({"image": create_image(np.random.default_rng(0).random((40, 40)))})
    vessel = torch.eye(40, dtype=torch.bool)
    foreground = vessel.clone()
    foreground[2:4, 30:33] = True
    restored = RestoreToInputd(0.3, least_area=7)({**data, "pred": torch.where(foreground, -0.5, -5.0)[None]})
    assert torch.equal(restored["pred"][0], vessel)


@pytest.mark.parametrize("upsampling", ["bilinear", "bicubic"])
@pytest.mark.parametrize("side", [48, 75, 160])
def test_small_components_are_removed_at_image_size(upsampling, side):
    generator = np.random.default_rng(0)
    image = create_image(generator.uniform(0.3, 1, (side, side)))
    data = CropToFieldd("green", False, frame_size=(64, 64))({"image": image})
    data["pred"] = torch.from_numpy(generator.normal(-1, 2, (1, 64, 64)))
    every = RestoreToInputd(upsampling=upsampling)(data)["pred"][0].numpy()
    components = ndimage.label(every, np.ones((3, 3)))[0]
    large = every & (np.bincount(components.ravel()) >= 6 * (side / 64) ** 2)[components]
    assert 0 < large.sum() < every.sum()
    restored = RestoreToInputd(least_area=6, upsampling=upsampling)(data)
    np.testing.assert_array_equal(restored["pred"][0], large)
    np.testing.assert_array_equal(restored["probability"][0] > 0.5, large)


@pytest.mark.parametrize(("upsampling", "kernel"), [("bilinear", cv2.INTER_LINEAR), ("bicubic", cv2.INTER_CUBIC)])
def test_logits_are_upsampled_with_the_chosen_kernel(upsampling, kernel):
    generator = np.random.default_rng(0)
    data = CropToFieldd("green", False, frame_size=(40, 40))(
        {"image": create_image(generator.uniform(0.3, 1, (90, 110)))}
    )
    logits = generator.normal(0, 2, (40, 40)).astype(np.float32)
    restored = RestoreToInputd(upsampling=upsampling)({**data, "pred": torch.from_numpy(logits)[None]})
    expected = special.expit(cv2.resize(logits, (110, 90), interpolation=kernel))
    np.testing.assert_allclose(restored["probability"][0], expected, atol=1e-4)


def test_unknown_upsampling_is_refused_by_name():
    with pytest.raises(InputError, match="bilinear, bicubic, got 'nearest'"):
        RestoreToInputd(upsampling="nearest")
