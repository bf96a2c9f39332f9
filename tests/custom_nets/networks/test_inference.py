import pytest
import torch
from small_networks import DEVICE, for_each_network, make_small_network

from custom_nets.engines import Predictor
from custom_nets.networks.inference import optimize_for_inference


@for_each_network
@pytest.mark.parametrize("mixed_precision", [True, False])
@torch.no_grad()
def test_optimized_network_gives_same_logits(network_name, mixed_precision):
    network = make_small_network(network_name)
    image = torch.randn(2, 1, 45, 70)
    for _ in range(20):
        network(image)  # updates the running statistics of batch norm
    expected = network.eval()(image)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        actual = Predictor(mixed_precision=mixed_precision)(image.to(DEVICE), optimize_for_inference(network, DEVICE))
    gpu_tolerance = 3e-2 if mixed_precision else 1e-3
    assert (actual.cpu() - expected).norm() < (gpu_tolerance if DEVICE.type == "cuda" else 1e-5) * expected.norm()


@for_each_network
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@torch.no_grad()
def test_inferer_selects_precision_of_one_optimized_network(network_name, dtype, monkeypatch):
    monkeypatch.setattr("custom_nets.engines.predictor.get_autocast_dtype", lambda _: dtype)  # as on a GPU
    network = make_small_network(network_name).eval()
    image = torch.randn(2, 1, 24, 40)
    expected = network(image)
    monkeypatch.setattr("custom_nets.networks.inference._convert_to_planar", lambda network: None)
    optimize_for_inference(network, torch.device("cpu"))
    half_error, single_error = (
        (Predictor(mixed_precision=enabled)(image, network) - expected).norm() / expected.norm()
        for enabled in (True, False)
    )
    assert single_error < 1e-5 < half_error < 0.03
