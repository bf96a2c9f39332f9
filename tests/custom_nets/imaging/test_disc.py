import numpy as np
import pytest
from skimage.draw import ellipse as draw_ellipse

from custom_nets.imaging.disc import fit_disc, rasterize_ellipse
from custom_nets.types import CropGeometry

SIZE = (120, 160)
GEOMETRY = CropGeometry((slice(0, 120), slice(0, 160)), SIZE, SIZE)
FOV_MASK = np.ones(SIZE, bool)


def make_mask(x, y, major_axis, minor_axis, angle=0.0):
    mask = np.zeros(SIZE, bool)
    mask[draw_ellipse(y - 0.5, x - 0.5, minor_axis / 2, major_axis / 2, SIZE, rotation=-angle)] = True
    return mask


@pytest.mark.parametrize("angle", [0.4, 1.9])
def test_fitted_ellipse_has_the_drawn_parameters_and_rasterises_to_the_mask(angle):
    mask = make_mask(70, 55, 64, 48, angle)
    disc = fit_disc(mask | make_mask(140, 100, 10, 10), FOV_MASK, GEOMETRY)
    assert (*disc.centre, disc.major_axis, disc.minor_axis) == pytest.approx((70, 55, 64, 48), abs=0.5)
    assert disc.angle == pytest.approx(angle, abs=0.03)
    assert (rasterize_ellipse(disc, SIZE) != mask).sum() < 0.02 * mask.sum()


def test_disc_that_the_frame_cuts_is_fitted_to_its_visible_outline():
    disc = fit_disc(make_mask(18, 60, 50, 50), FOV_MASK, GEOMETRY)
    assert (*disc.centre, disc.diameter) == pytest.approx((18, 60, 50), abs=1)


@pytest.mark.parametrize("mask", [~FOV_MASK, make_mask(-10, 60, 50, 50), make_mask(80, 60, 90, 20)])
def test_empty_mostly_hidden_or_elongated_region_is_no_disc(mask):
    assert fit_disc(mask, FOV_MASK, GEOMETRY) is None
