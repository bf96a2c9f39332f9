import torch

from custom_nets.transforms import RandomLesions


def add_lesions(images):
    torch.manual_seed(1)
    return RandomLesions(1.0)(images)


def test_lesions_are_dark_and_bright_and_preserve_vessel_contrast():
    background = torch.zeros(24, 3, 128, 128)
    with_vessel = background.clone()
    with_vessel[..., 64] = -1
    lesions = add_lesions(background)
    assert (lesions < -1).float().mean() > 0.01
    assert (lesions > 1).float().mean() > 0.01
    assert (add_lesions(with_vessel) - lesions)[..., 64].max() <= -0.4


def test_zero_probability_is_identity():
    images = torch.randn(4, 3, 64, 64)
    assert torch.equal(RandomLesions(0.0)(images), images)
