import numpy as np
import pytest
import torch
from scipy.special import expit

from custom_nets.losses import BceDiceLoss, DiceMseLoss


@pytest.fixture
def batch():
    logits, label = torch.randn(3, 1, 8, 9), torch.rand(3, 1, 8, 9) * torch.tensor([1, 0.2, 0]).view(3, 1, 1, 1)
    return logits, label, expit(logits.double().numpy()), label.double().numpy()


def test_vfgsnet_equations_17_to_19(batch):
    logits, label, p, y = batch
    entropy = -(2 * y * np.log(p) + (1 - y) * np.log(1 - p)).mean()
    dice = 1 - (2 * (p * y).sum() + 1e-7) / (p.sum() + y.sum() + 1e-7)
    assert BceDiceLoss(vessel_weight=2)(logits, label).item() == pytest.approx(entropy + dice)


def test_pgmamba_takes_dice_for_each_image(batch):
    logits, label, p, y = batch
    dice = [1 - (2 * (a * b).sum() + 1e-6) / (a.sum() + b.sum() + 1e-6) for a, b in zip(p, y, strict=True)]
    assert DiceMseLoss()(logits, label).item() == pytest.approx(0.5 * np.mean(dice) + 0.5 * ((p - y) ** 2).mean())


def test_logits_are_upsampled_to_the_label_size():
    logits, label = torch.tensor([[[[-40.0, 40.0]]]]), torch.tensor([[[[0.0, 0.0, 1.0, 1.0]] * 2]])
    assert BceDiceLoss()(logits, label) < 1e-6 < 1 < BceDiceLoss()(logits, label.roll(1, 3))
