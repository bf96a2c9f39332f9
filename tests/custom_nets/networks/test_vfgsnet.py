from itertools import product

import pytest
import torch

from custom_nets.blocks.dfc import DFC
from custom_nets.blocks.mamba2 import BAMamba2
from custom_nets.blocks.vfca import VFCA
from custom_nets.networks import VFGSNet

WIDTHS = (4, 8, 8, 16, 16)


@pytest.mark.parametrize("switches", list(product([False, True], repeat=3)))
def test_ablation_contains_enabled_modules_and_all_receive_gradients(switches):
    network = VFGSNet(3, 2, WIDTHS, *switches, reduction=1)
    module_types = {type(module) for module in network.modules()}
    assert (DFC in module_types, VFCA in module_types, BAMamba2 in module_types) == switches
    network(torch.randn(2, 3, 64, 48)).square().mean().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters() if parameter.ndim > 1)


def test_unaligned_size_matches_explicit_padding():
    network = VFGSNet(3, 2, WIDTHS).eval()
    image = torch.rand(1, 3, 29, 45)
    padded = network(torch.nn.functional.pad(image, (0, 3, 0, 3)))
    torch.testing.assert_close(network(image), padded[:, :2, :29, :45])
