import numpy as np
import pytest
import torch

from custom_nets.transforms import RandomCrops


def make_coordinate_image(size):
    """Return (1, 2, size, size), whose channels are each pixel's row and column."""
    return torch.from_numpy(np.indices((size, size))).float()[None]


@pytest.mark.parametrize("label_scale", [1, 2])
def test_image_crop_and_label_crop_are_aligned(label_scale):
    def make_ramp(scale):
        y, x = (torch.from_numpy(np.indices((90 * scale, 120 * scale))).float() + 0.5) / scale
        return (x + 2 * y).expand(16, 1, -1, -1)

    crops = RandomCrops(24, degrees=180, zoom=(0.8, 1.5), warped=0.7, overhang=-0.6, bend=1.5)
    images, labels = crops(make_ramp(1), make_ramp(label_scale), torch.tensor([[120.0, 90.0]] * 16), torch.arange(16))
    torch.testing.assert_close(torch.nn.functional.avg_pool2d(labels, label_scale), images, atol=0.2, rtol=0)


@pytest.mark.parametrize(("zoom", "bend"), [((0.5, 0.6), 0), ((0.9, 1.1), 6), ((2, 3), 0)])
def test_each_crop_contains_only_pixels_of_its_source_image(zoom, bend):
    images = torch.arange(1.0, 4).view(3, 1, 1, 1).expand(3, 1, 300, 400)
    indices = torch.randint(3, (200,))
    crops = RandomCrops(32, degrees=180, zoom=zoom, warped=0.9, overhang=-3 if bend else -1.5, bend=bend)
    for crop in crops(images, images, torch.tensor([[400.0, 300.0]] * 3), indices):
        torch.testing.assert_close(crop, (indices + 1.0).view(-1, 1, 1, 1).expand_as(crop))


def test_elastic_displacement_is_monotonic_with_expected_deviation():
    coordinates = make_coordinate_image(200)
    crops = RandomCrops(120, overhang=-0.2, bend=2)
    _, labels = crops(coordinates, coordinates, torch.tensor([[200.0, 200.0]]), torch.zeros(300, dtype=torch.long))
    rows = labels[:, 0]
    directions = rows.diff(dim=1).sign()
    assert (directions == directions[:, :1, :1]).all()
    displacements = rows - directions[:, :1, :1] * torch.arange(120)[:, None]
    assert displacements.std((1, 2)).mean() == pytest.approx(1, abs=0.15)  # the mean of uniform(0, bend)


def test_unwarped_crops_copy_pixels_in_all_eight_orientations():
    image = torch.arange(36.0).view(1, 1, 6, 6)
    padded = torch.nn.functional.pad(image, (0, 5, 0, 3)).expand(200, -1, -1, -1)
    crops = RandomCrops(6, degrees=180, warped=0)(padded, padded, torch.full((200, 2), 6.0), torch.arange(200))[0]
    expected = {tuple(view.rot90(k, (2, 3)).flatten().tolist()) for view in (image, image.mT) for k in range(4)}
    assert {tuple(crop.flatten().round(decimals=3).tolist()) for crop in crops} == expected


@pytest.mark.parametrize(("flip_x", "flip_y"), [(False, True), (True, False), (False, False)])
def test_crops_are_flipped_only_along_enabled_axes(flip_x, flip_y):
    coordinates = make_coordinate_image(100)
    crops = RandomCrops(16, degrees=15, flip_x=flip_x, flip_y=flip_y, warped=0.5, overhang=-1)
    _, labels = crops(coordinates, coordinates, torch.full((1, 2), 100.0), torch.zeros(200, dtype=torch.long))
    rows, columns = labels.unbind(1)
    for steps, is_enabled in ((columns.diff(dim=2), flip_x), (rows.diff(dim=1), flip_y)):
        assert steps.abs().min() > np.cos(np.radians(15)) - 0.001
        assert (steps < 0).float().mean() == (pytest.approx(0.5, abs=0.15) if is_enabled else 0)
