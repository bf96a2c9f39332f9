import numpy as np
import pytest
import torch
from scipy import ndimage

from custom_nets import transforms
from custom_nets.io.readers import create_image


def test_background_subtraction_matches_masked_gaussian_filter(photograph):
    item = transforms.CropToFieldd("green", True, 512)({"image": create_image(photograph)})
    actual = transforms.SubtractBackgroundd(sigma=17, rim=0)(item)["image"][0].numpy()
    green, fov_mask = item["image"][0].numpy(), item["fov_mask"][0].numpy().astype(float)
    blurred, weight = (ndimage.gaussian_filter(plane, 17, mode="constant") for plane in (green * fov_mask, fov_mask))
    residual = (green - blurred / (weight + 1e-9)) * fov_mask
    expected = (residual / (2 * abs(residual[fov_mask > 0]).mean())).clip(-8, 8)
    assert abs(actual - expected).mean() < 0.01


@pytest.mark.parametrize("normalize", [transforms.SubtractBackgroundd(10), transforms.ScaleToPercentiled()])
def test_normalization_is_invariant_to_exposure(normalize):
    image, fov_mask = torch.rand(1, 60, 80), torch.ones(1, 60, 80, dtype=torch.bool)
    bright, dark = (normalize({"image": image * gain, "fov_mask": fov_mask})["image"] for gain in (1, 0.2))
    torch.testing.assert_close(bright, dark, atol=1e-4, rtol=0)


def test_signal_mask_excludes_wide_dark_area_without_changing_field_of_view():
    pixels = np.random.default_rng(0).uniform(0.2, 0.8, (200, 240))
    pixels[60:140, 40:120] = 0
    pixels[90:110, 180:200] = 0
    item = transforms.EnhanceAngiogramd()(transforms.CropToFieldd("green", False)({"image": create_image(pixels)}))
    assert not item["fov_mask"][0, 100, 80]
    assert item["fov_mask"][0, 100, 190]
    assert item["image"][0, 100, 80] == 0
    assert item["field_of_view"].rasterize(200, 240).all()
