"""The baselines that have public code.

authors_outputs.json has what that code computed, at the commits in docs/networks.md, from the weights and inputs of
`baseline_cases`. Its parameter counts omit the parameters that receive no gradient.
"""

import json
from pathlib import Path

import pytest
import torch
from baseline_cases import make_baseline, make_deterministic_baseline, make_noise, sample_logits
from torch import nn
from torch.nn import functional as F

from custom_nets.engines import Muon, Trainer
from custom_nets.networks.inference import optimize_for_inference
from custom_nets.networks.weights import load_weights, save_weights

AUTHORS_OUTPUTS = json.loads(Path(__file__).with_name("authors_outputs.json").read_bytes())
SMALL_OPTIONS = {
    "ac_mambaseg": {"widths": [8, 16, 16]},
    "dscnet": {"widths": [8, 16], "kernel_size": 5},
    "h2former": {"width": 16, "depths": [1, 1], "window_size": 4},
    "hmt_unet": {"width": 32, "stem_width": 16, "depths": [1, 1, 2], "window_sizes": [4, 4, 2], "drop_path": 0},
    "serp_mamba": {"widths": [8, 8, 16]},
    "swin_unet": {"width": 24, "depths": [2, 2], "window_size": 4, "drop_path": 0},
    "ultralight_vmunet": {"widths": [16, 16, 16, 16]},
}
for_each_baseline = pytest.mark.parametrize("name", SMALL_OPTIONS)


def make_small_baseline(name, in_channels=1, out_channels=1):
    return make_baseline(name, in_channels, out_channels, **SMALL_OPTIONS[name])


def make_band_batch(image_count, size=32):
    """Return noisy images of one bright straight band each, at a random position and angle, and their masks."""
    angle, offset = torch.rand(2, image_count, 1, 1, 1)
    axis = torch.arange(size) - size / 2
    distance = axis * (torch.pi * angle).cos() + axis[:, None] * (torch.pi * angle).sin() - size * (offset - 0.5) / 2
    label = (distance.abs() < 4).float()
    return {"image": label + 0.3 * torch.randn_like(label), "label": label}


@for_each_baseline
def test_parameter_count_and_logits_match_authors_code(name):
    expected = AUTHORS_OUTPUTS[name]
    image = make_noise("image", expected["input_shape"])
    network = make_deterministic_baseline(name, image.shape[1], expected["out_channels"], **expected["options"])
    assert sum(parameter.numel() for parameter in network.parameters()) == expected["parameter_count"]
    tolerance = 5e-3 if name == "serp_mamba" else 5e-4  # in Serp-Mamba, float32 rounding alone reaches 1e-3
    with torch.no_grad():
        assert sample_logits(network(image)).tolist() == pytest.approx(expected["logits"], abs=tolerance)


@for_each_baseline
def test_learns_to_segment_unseen_bands_in_process_group(name, tmp_path, monkeypatch):
    network = make_small_baseline(name)
    batches = [make_band_batch(2) for _ in range(40)]
    trainer = Trainer("cpu", 1, batches, network, Muon(network.named_parameters(), lr=0.02), nn.BCEWithLogitsLoss())
    # A group of one process runs the same gradient reduction, which fails if a parameter is unused.
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("custom_nets.processes.get_world_size", lambda: 2)
    torch.distributed.init_process_group("gloo", init_method=(tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        trainer.run()
    finally:
        torch.distributed.destroy_process_group()
    test_batch = make_band_batch(8)
    mask = optimize_for_inference(network, torch.device("cpu"))(test_batch["image"]) > 0
    dice = 2 * (mask * test_batch["label"]).sum() / (mask.sum() + test_batch["label"].sum())
    assert dice > 0.8  # a mask of all pixels scores about 0.4


@for_each_baseline
@pytest.mark.parametrize("size", [(1, 1), (5, 67), (45, 19)], ids=str)
def test_any_size_is_equivalent_to_zero_padding(name, size):
    network = make_small_baseline(name, in_channels=2, out_channels=3).eval()
    image = torch.rand(2, 2, *size)
    padded = F.pad(image, (0, -size[1] % network.stride, 0, -size[0] % network.stride))
    with torch.no_grad():
        logits, expected = network(image), network(padded[1:])[..., : size[0], : size[1]]
    assert logits.shape == (2, 3, *size)
    torch.testing.assert_close(logits[1:], expected, atol=1e-3, rtol=0)  # also, the batch's images are independent


@for_each_baseline
def test_trains_on_one_image_in_half_precision(name):
    network = make_small_baseline(name)
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(torch.rand(1, 1, 24, 40))
    logits.float().square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@for_each_baseline
def test_fine_tuning_changes_the_class_count(name, tmp_path):
    binary = make_small_baseline(name).eval()
    save_weights(binary, tmp_path / "model.pt")
    multiclass = load_weights(make_small_baseline(name, out_channels=3), tmp_path / "model.pt", resize_head=True).eval()
    image = torch.rand(1, 1, 16, 16)
    torch.testing.assert_close(multiclass(image), binary(image).expand(-1, 3, -1, -1))
