import numpy as np
import pytest
import torch

from custom_nets.blocks.mamba2 import BAMamba2, Mamba2


def test_mamba2_matches_mamba_ssm(golden_directory):
    reference = {key: torch.from_numpy(value) for key, value in np.load(golden_directory / "mamba2.npz").items()}
    layer = Mamba2(32, d_state=16, headdim=16)
    layer.load_state_dict(
        {key.removeprefix("weights/"): value for key, value in reference.items() if key.startswith("weights/")}
    )
    torch.testing.assert_close(layer(reference["input"]), reference["output"], atol=1e-5, rtol=0)


def test_ba_mamba2_receptive_field_is_row_and_column():
    features = torch.randn(1, 16, 5, 7, requires_grad=True)
    BAMamba2(16)(features)[0, :, 1, 4].sum().backward()
    expected_mask = torch.zeros(5, 7, dtype=torch.bool)
    expected_mask[1] = True
    expected_mask[:, 4] = True
    assert torch.equal(features.grad[0].abs().sum(0) > 0, expected_mask)


def test_reach_limits_context_length():
    unlimited, limited = Mamba2(16), Mamba2(16, reach=6)
    sequence = torch.randn(2, 20, 16)
    limited.load_state_dict(unlimited.state_dict())
    assert torch.equal(limited(sequence[:, :6]), unlimited(sequence[:, :6]))
    sequence.requires_grad_()
    limited(sequence)[:, -1].sum().backward()
    assert (sequence.grad.abs().sum((0, 2)) > 1e-6).tolist() == [False] * 11 + [True] * 9  # the convolution adds three


@pytest.mark.parametrize("axis", [2, 3])
def test_ba_mamba2_is_equivariant_to_flips(axis):
    block = BAMamba2(16)
    features = torch.randn(2, 16, 5, 7)
    torch.testing.assert_close(block(features.flip(axis)), block(features).flip(axis))
