import pytest
import torch

from custom_nets.transforms import RandomBlackLevel, RandomMotionLines, RandomShadows, RandomSpeckle

GREY = torch.full((64, 1, 48, 56), 0.3)


@pytest.mark.parametrize(
    "transform",
    [
        RandomSpeckle(contrast=0.5, floor=0.1, probability=0.5),
        RandomShadows(attenuation=0.8, probability=0.5),
        RandomMotionLines(line_fraction=0.1, brightness=0.6, banding=0.2, probability=0.5),
        RandomBlackLevel(level=0.3, probability=0.5),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_transform_changes_given_fraction_of_images_within_range(transform):
    images = torch.rand_like(GREY)
    result = transform(images)
    assert (result != images).flatten(1).any(1).float().mean() == pytest.approx(0.5, abs=0.2)
    assert 0 <= result.min() <= result.max() <= 1


def test_speckle_keeps_mean_and_spares_saturated_pixels():
    transform = RandomSpeckle(contrast=0.4, floor=0, probability=1)
    speckled = transform(GREY)
    assert speckled.mean() == pytest.approx(0.3, abs=0.005)
    assert speckled.std() > 0.04
    assert transform(torch.ones_like(GREY)).min() == 1


def test_shadows_only_darken_up_to_attenuation():
    gains = RandomShadows(attenuation=0.6, probability=1)(GREY) / GREY
    assert gains.max() <= 1
    assert 0.399 < gains.min() < 0.5


def test_motion_lines_follow_rows_or_columns():
    striped = RandomMotionLines(line_fraction=0.1, brightness=0.6, banding=0.2, probability=1)(GREY)[:, 0]
    has_constant_rows = (striped == striped[:, :, :1]).flatten(1).all(1)
    has_constant_columns = (striped == striped[:, :1]).flatten(1).all(1)
    assert (has_constant_rows ^ has_constant_columns).all()
    assert has_constant_rows.any()
    assert has_constant_columns.any()


def test_black_level_clips_dark_pixels_and_keeps_white():
    transform = RandomBlackLevel(level=0.5, probability=1)
    assert transform(GREY).min() == 0
    assert transform(torch.ones_like(GREY)).min() == pytest.approx(1)
