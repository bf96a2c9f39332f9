"""MONAI's export commands, and their files in a program that lacks this package."""

import subprocess
import sys

import monai.bundle
import onnxruntime
import pytest
import torch
from helpers import make_synthetic_pair
from monai.bundle import ConfigParser

from custom_nets.io.readers import read_image
from custom_nets.networks.weights import load_weights

WITHOUT_THE_PACKAGE = """
import sys, torch
sys.modules.update(dict.fromkeys(["custom_nets", "retina_vessels", "monai", "numba"]))
with torch.no_grad():
    network = torch.jit.load("model.ts")
    torch.save([network(image) for image in torch.load("images.pt")], "logits.pt")
"""


def load_network_and_image(bundle_directory, pixels):
    parser = ConfigParser()
    parser.read_config(bundle_directory / "configs/inference.json")
    network = load_weights(parser.get_parsed_content("network_def"), bundle_directory / "models/model.pt").eval()
    return network, parser.get_parsed_content("preprocessing")({"image": read_image(pixels)})["image"][None]


@pytest.mark.parametrize(
    ("name", "is_traced"), [("vfgsnet_fundus", False), ("pgmamba_rossa", False), ("pgmamba_rossa", True)]
)
@torch.no_grad()
def test_torchscript_matches_without_the_package(repository_root, photograph, tmp_path, name, is_traced):
    bundle_directory = repository_root / "bundles" / name
    pixels = photograph if name == "vfgsnet_fundus" else make_synthetic_pair(0, (320, 320))[0]
    network, image = load_network_and_image(bundle_directory, pixels)
    images = [image[..., 200:264, 200:264]]
    if not is_traced:
        images.append(image[..., 190:265, 150:251].repeat(2, 1, 1, 1))
    monai.bundle.ckpt_export(
        filepath=str(tmp_path / "model.ts"),
        config_file=str(bundle_directory / "configs/inference.json"),
        bundle_root=str(bundle_directory),
        **{"use_trace": True, "input_shape": images[0].shape} if is_traced else {},
    )
    assert len(list(torch.jit.load(tmp_path / "model.ts").inlined_graph.nodes())) < 10_000  # unrolled: 100,000
    torch.save(images, tmp_path / "images.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE], cwd=tmp_path, check=True)
    for image, actual in zip(images, torch.load(tmp_path / "logits.pt"), strict=True):
        assert actual.std() > 0.1
        torch.testing.assert_close(actual, network(image), atol=1e-3, rtol=1e-4)


@torch.no_grad()
def test_vfgsnet_runs_in_onnx_runtime(repository_root, photograph, tmp_path):
    bundle_directory = repository_root / "bundles/vfgsnet_fundus"
    network, image = load_network_and_image(bundle_directory, photograph)
    image = image[..., 300:500, 300:588]
    monai.bundle.onnx_export(
        "network_def",
        str(tmp_path / "model.onnx"),
        str(bundle_directory / "models/model.pt"),
        config_file=str(bundle_directory / "configs/inference.json"),
        input_shape=image.shape,
    )
    (actual,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"image": image.numpy()})
    torch.testing.assert_close(torch.from_numpy(actual), network(image), atol=1e-3, rtol=1e-4)
