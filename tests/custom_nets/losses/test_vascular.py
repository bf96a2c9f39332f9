import math

import pytest
import torch

from custom_nets.losses import ArteryVeinLoss, BceDiceLoss, DiceMseLoss, SkeletonRecallLoss


@pytest.mark.parametrize("loss", [BceDiceLoss(), DiceMseLoss(), SkeletonRecallLoss(), ArteryVeinLoss()])
def test_unknown_pixels_get_no_gradient_and_their_targets_are_ignored(loss):
    logits = torch.randn(2, 2, 16, 16, requires_grad=True)
    target, unknown = (torch.rand(2, 2, 2, 16, 16) > 0.5).float()
    value = loss(logits, torch.cat([target, unknown], 1))
    value.backward()
    assert torch.equal(logits.grad == 0, unknown == 1)
    assert value == loss(logits, torch.cat([target.maximum(unknown), unknown], 1))
    torch.testing.assert_close(loss(logits, torch.cat([target, 0 * unknown], 1)), loss(logits, target))


def test_skeleton_term_weighs_a_thin_vessel_like_a_wide_one():
    label = torch.zeros(1, 1, 32, 200)
    label[..., 5, :] = 1
    label[..., 15:24, :] = 1
    for missed_rows in (slice(0, 10), slice(10, 32)):
        logits = 40 * label - 20
        logits[..., missed_rows, :] = -20
        term = SkeletonRecallLoss(skeleton_weight=1)(logits, label) - BceDiceLoss()(logits, label)
        assert term.item() == pytest.approx(0.5, abs=0.01)


def test_class_term_is_the_cross_entropy_of_the_logit_difference_outside_crossings():
    label = torch.zeros(1, 2, 100, 100)
    label[:, 0, :50] = 1
    label[:, 1, :10] = 1
    logits = torch.tensor([1.5, 0.5]).view(1, 2, 1, 1).expand_as(label)
    term = ArteryVeinLoss()(logits, label) - BceDiceLoss()(logits, label)
    assert term.item() == pytest.approx(math.log(1 + math.exp(-1)), rel=1e-3)
