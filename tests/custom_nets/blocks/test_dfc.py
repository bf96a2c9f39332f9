import pytest
import torch
from torch.nn import functional as F

from custom_nets.blocks.dfc import DFC
from custom_nets.blocks.folded_dfc import FoldedDFC


def make_trained_dfc():
    block = DFC(3, 8, below_channels=5)
    for name, value in block.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5 if "var" in name else -1, 1.5)
    return block.eval(), torch.randn(2, 3, 12, 10), torch.randn(2, 5, 6, 5)


def test_dfc_equals_equations_4_to_9():
    block, skip, below = make_trained_dfc()

    def apply_conv_norm(x, pair, dilation=1):
        conv, norm = pair
        x = F.conv2d(x, conv.weight, padding="same", dilation=dilation)
        return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias)

    concatenated = torch.cat([F.interpolate(below, size=(12, 10), mode="bilinear"), skip], 1)
    weight = torch.cat([block.project.below.weight, block.project.features.weight], 1)
    projected = F.conv2d(concatenated, weight, block.project.features.bias)
    plain = apply_conv_norm(apply_conv_norm(projected, block.plain[0]).relu(), block.plain[2]) + projected
    dilated = apply_conv_norm(apply_conv_norm(projected, block.dilated[0], 2).relu(), block.dilated[2], 2) + projected
    torch.testing.assert_close(block(skip, below), apply_conv_norm(torch.cat([plain, dilated], 1), block.fuse).relu())


@torch.no_grad()
def test_folded_dfc_matches_dfc():
    block, skip, below = make_trained_dfc()
    expected = block(skip, below)
    torch.testing.assert_close(FoldedDFC(block)(skip, below), expected)


def test_training_with_frozen_norms_gives_the_gradients_of_the_unfolded_block():
    block, skip, below = make_trained_dfc()
    inputs = [skip.double().requires_grad_(), below.double().requires_grad_()]
    block.double()

    def compute_output_and_gradients():
        output = block(*inputs)
        return output, torch.autograd.grad(output.square().sum(), [*inputs, *block.parameters()])

    expected = compute_output_and_gradients()
    block.training = True  # its norms stay in evaluation mode, as with `freeze_norms`
    block.fuse.register_forward_hook(lambda *_: pytest.fail("the fusing convolution was not folded"))
    torch.testing.assert_close(compute_output_and_gradients(), expected)
