"""The overlays for a bundle's experiments: the published recipe, the ablations and the baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from custom_nets.networks.baselines import list_baselines
from retina_vessels.bundling.recipes import Config
from retina_vessels.bundling.recipes.angiograms import PGMAMBA_PUBLISHED_RECIPE
from retina_vessels.bundling.recipes.photographs import VFGSNET_PUBLISHED_RECIPE


@dataclass(frozen=True)
class Paper:
    """The paper that introduced a network.

    Args:
        make_overlays: maps a `network_def` to the overlays of the paper's experiments, by their path under configs/.
    """

    reference: str
    recipe: Config
    make_overlays: Callable[[Config], dict[str, Config]]


def _make_vfgsnet_overlays(network_def: Config) -> dict[str, Config]:
    """Ablations are named as in the paper: `u` for U-Net, and one letter for each enabled module."""
    options_by_letter = {"d": "dfc", "b": "ba_mamba2", "v": "vfca"}
    overlays: dict[str, Config] = {"baselines/one_way_mamba2": {"network_def#one_way": True}}
    for switches in product((True, False), repeat=len(options_by_letter)):
        is_enabled = dict(zip(options_by_letter, switches, strict=True))
        name = "u" + "".join(letter for letter in options_by_letter if is_enabled[letter])
        overlays[f"ablations/{name}"] = {
            f"network_def#{option}": is_enabled[letter] for letter, option in options_by_letter.items()
        }
    return overlays


def _make_pgmamba_overlays(network_def: Config) -> dict[str, Config]:
    overlays: dict[str, Config] = {
        "ablations/full": {"network_def#gate": True, "network_def#polar": True},
        "ablations/no_gate": {"network_def#gate": False, "network_def#polar": True},
        "ablations/no_gate_no_polar": {"network_def#gate": False, "network_def#polar": False},
    }
    if network_def.get("detail"):
        overlays["ablations/no_detail"] = {"network_def#detail": 0}
    return overlays


PAPERS_BY_NETWORK = {
    "custom_nets.networks.VFGSNet": Paper(
        "VFGS-Net, arXiv 2602.10978", VFGSNET_PUBLISHED_RECIPE, _make_vfgsnet_overlays
    ),
    "custom_nets.networks.PGMamba": Paper(
        "An Ultra-Widefield Swept-Source OCTA Dataset and a Polar-Gated Mamba Network for Retinal Vessel "
        "Segmentation, arXiv 2609.12574",
        PGMAMBA_PUBLISHED_RECIPE,
        _make_pgmamba_overlays,
    ),
}


def find_paper(recipe: Config) -> Paper | None:
    """Return the paper of the recipe's network, or None if it has no registered paper."""
    return PAPERS_BY_NETWORK.get(recipe["network_def"]["_target_"])


def make_baseline_overlays() -> dict[str, Config]:
    """Return the overlays that all bundles share, by name."""
    return {name: {"network_def": baseline_def} for name, baseline_def in list_baselines().items()}


def make_experiment_overlays(recipe: Config) -> dict[str, Config]:
    """Return the overlays that are specific to a bundle, by their path under configs/, without the suffix."""
    network_def = recipe["network_def"]
    overlays: dict[str, Config] = {}
    for name, baseline_def in list_baselines().items():
        # A baseline of the same class as the bundle's network inherits its size.
        if baseline_def["_target_"] == network_def["_target_"] and network_def | baseline_def != baseline_def:
            overlays[f"baselines/{name}"] = {"network_def": network_def | baseline_def}
    if paper := find_paper(recipe):
        overlays |= paper.make_overlays(network_def)
        if paper.recipe is not recipe:
            overlays["published"] = paper.recipe
    return overlays
