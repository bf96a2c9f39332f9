import numpy as np
import pytest
import torch

from custom_nets.networks import PGMamba

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.fixture(scope="module")
def reference_tensors(golden_directory):
    return {key: torch.from_numpy(value) for key, value in np.load(golden_directory / "pgmamba.npz").items()}


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_default_parameter_count_matches_published_code():
    assert count_parameters(PGMamba()) == 50_432_618


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_logits_and_input_gradient_match_published_code(reference_tensors, backend, device):
    network = PGMamba(width=16, depths=(1, 1, 2, 1), backend=backend).eval().to(device)
    network.load_state_dict(
        {key.removeprefix("weights/"): value for key, value in reference_tensors.items() if key.startswith("weights/")}
    )
    image = reference_tensors["input"].to(device, copy=True).requires_grad_()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        logits = network(image)
        logits.sigmoid().sum().backward()
    torch.testing.assert_close(logits.cpu(), reference_tensors["logits"], atol=1e-4, rtol=0)
    torch.testing.assert_close(image.grad.cpu(), reference_tensors["input_gradient"], atol=1e-4, rtol=1e-4)


def test_disabled_modules_have_no_parameters():
    size_options = {"width": 16, "depths": (1, 1)}
    full_count = count_parameters(PGMamba(**size_options))
    gate_parameter_count = (32 + 2) * 8 * 9 + 8 + 2 * 8 + 8 * 9 + 1
    assert count_parameters(PGMamba(**size_options, gate=False)) == full_count - gate_parameter_count
    route_parameter_count = sum(
        (rank + 32) * inner + inner * rank + inner * 18 + 16 for inner, rank in [(32, 1), (64, 2)]
    )
    assert count_parameters(PGMamba(**size_options, polar=False)) == full_count - 2 * 2 * route_parameter_count


@pytest.mark.parametrize("options", [{}, {"patch_size": 2}, {"detail": 8}])
def test_unaligned_size_matches_explicit_padding(options):
    network = PGMamba(3, 2, width=16, depths=(1, 1), **options).eval()
    image = torch.rand(2, 3, 29, 45)
    padded = network(torch.nn.functional.pad(image, (0, 3, 0, 3)))
    torch.testing.assert_close(network(image), padded[:, :2, :29, :45])


def test_routes_cached_in_inference_mode_support_backward():
    network = PGMamba(width=16, depths=(1, 1))
    with torch.inference_mode():
        network(torch.rand(1, 1, 56, 72))
    network(torch.rand(8, 1, 56, 72)).square().mean().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())
