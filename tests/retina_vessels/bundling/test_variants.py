import json

import pytest
import torch
from monai.bundle import ConfigParser

from retina_vessels.inference.registry import find_overlay

# These are slow to initialise, and no bundle changes their overlays, so they are built on one bundle only.
LARGE_BASELINES = {"ac_mambaseg", "h2former", "hmt_unet", "serp_mamba", "swin_unet"}


def parse_network(configs, *overlay_names):
    parser = ConfigParser()
    parser.read_config([configs / "inference.json", *(find_overlay(configs, name) for name in overlay_names)])
    return parser.get_parsed_content("network_def").eval()


@pytest.mark.parametrize(
    ("bundle", "recipe", "channels"),
    [("vfgsnet_hrf", [], 3), ("vfgsnet_hrf", ["published"], 1), ("pgmamba_rossa", [], 1)],
)
def test_each_overlay_builds_distinct_network_for_any_input_size(repository_root, bundle, recipe, channels):
    configs, descriptions = repository_root / "bundles" / bundle / "configs", set()
    names = {path.stem for path in (*configs.glob("*/*.json"), *repository_root.glob("bundles/baselines/*.json"))}
    if bundle != "pgmamba_rossa":
        names -= LARGE_BASELINES
    for name in sorted(names):
        network = parse_network(configs, *recipe, name)
        with torch.no_grad():
            assert network(torch.rand(1, channels, 70, 90)).shape == (1, 1, 70, 90), name
        descriptions.add(json.dumps({key: value.shape for key, value in network.state_dict().items()}))
    assert len(descriptions) == len(names) >= 10


def test_vmunet_has_the_width_of_the_bundles_pgmamba(repository_root):
    network = parse_network(repository_root / "bundles/pgmamba_rossa/configs", "vmunet")
    assert network.vmunet["patch_embed"].proj.out_channels == 32  # the shared overlay has 96
