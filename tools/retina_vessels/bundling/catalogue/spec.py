"""The specification from which a bundle is generated."""

from dataclasses import dataclass, field

from custom_nets.enums import Modality
from retina_vessels.bundling.recipes import Config

CUSTOM_LAYOUT = "own"  # of bundles from `new`, which read their samples from split.csv


@dataclass(frozen=True)
class BundleSpec:
    """One bundle.

    Args:
        layout: a key of `custom_nets.data.layouts.LAYOUTS`, or `CUSTOM_LAYOUT`.
        scores: the scores of the shipped weights, for the metadata and the model card.
        overrides: top-level keys to replace, by config name: `metadata`, `train`, `evaluate` or `inference`.
    """

    name: str
    layout: str
    modality: Modality
    recipe: Config
    description: str
    data_source: str
    scores: dict[str, float] = field(default_factory=dict)
    overrides: dict[str, Config] = field(default_factory=dict)
