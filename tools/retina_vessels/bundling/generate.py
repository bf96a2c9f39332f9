"""Write bundles. `python -m retina_vessels.bundling.generate bundles` refreshes the ones that ship."""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from retina_vessels.bundling.catalogue import CATALOGUE, Entry
from retina_vessels.bundling.configs import evaluate_config, inference_config, multi_gpu_config, train_config
from retina_vessels.bundling.recipes import Config
from retina_vessels.bundling.variants import ablations, baselines

SCHEMA = "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"
PAPERS = {
    "vfgsnet": "VFGS-Net, arXiv 2602.10978",
    "pgmamba": "An Ultra-Widefield Swept-Source OCTA Dataset and a Polar-Gated Mamba Network for Retinal Vessel "
    "Segmentation, arXiv 2609.12574",
}
PACKAGE = distribution("retina-vessels")
INSTALLATION = (
    f"The bundle needs the `retina-vessels` package, version {PACKAGE.version} or later: "
    "`pip install` a clone of its repository, the repository's `git+` URL, or its wheel."
)


def _metadata(entry: Entry) -> Config:
    channels = entry.recipe["in_channels"]
    classes = entry.settings.get("train", {}).get("classes") or ["vessel"]
    tensor = {"type": "image", "spatial_shape": ["32*n", "32*n"], "dtype": "float32", "is_patch_data": False}
    return {
        "schema": SCHEMA,
        "name": entry.name,
        "version": PACKAGE.version,
        "changelog": {PACKAGE.version: "First release."},
        "monai_version": "1.6.1",
        "pytorch_version": "2.13.0",
        "numpy_version": "2.3.5",
        "required_packages_version": {"retina-vessels": PACKAGE.version, "pytorch-ignite": "0.5.5"},
        "installation": INSTALLATION,
        "task": "Retinal vessel segmentation",
        "modality": entry.modality,
        "description": entry.description,
        "authors": "The retina-vessels maintainers",
        "copyright": "Copyright (c) the retina-vessels maintainers; Apache-2.0",
        "data_source": entry.data_source,
        "eval_metrics": entry.scores,
        "intended_use": "Research. This is not a medical device.",
        "references": [PAPERS[entry.paper]],
        "network_data_format": {
            "inputs": {
                "image": tensor
                | {
                    "format": "magnitude",
                    "num_channels": channels,
                    "value_range": [-8, 8] if entry.modality == "fundus" else [0, 1],
                    "channel_def": dict(enumerate(["red", "green", "blue"] if channels == 3 else ["flow"])),
                }
            },
            "outputs": {
                "pred": tensor
                | {
                    "format": "segmentation",
                    "num_channels": len(classes),
                    "value_range": [],
                    "channel_def": dict(enumerate(["background", *classes])),
                }
            },
        },
    }


def _experiments(entry: Entry) -> dict[str, Config]:
    overlays = {} if entry.published_recipe is entry.recipe else {"published": entry.published_recipe}
    for folder, variants in (("ablations", ablations), ("baselines", baselines)):
        overlays |= {f"{folder}/{name}": overlay for name, overlay in variants(entry.recipe["network_def"]).items()}
    return overlays


def bundle_files(entry: Entry) -> dict[str, str]:
    """The text of each file of a bundle, by its path there."""
    configs = {
        "metadata": _metadata(entry),
        "train": train_config(entry.name, entry.layout, entry.recipe),
        "evaluate": evaluate_config(entry.name, entry.layout),
        "inference": inference_config(entry.name, entry.recipe),
        "multi_gpu_train": multi_gpu_config(),
    }
    configs = {name: config | entry.settings.get(name, {}) for name, config in configs.items()}
    if shipped := entry.layout != "own":
        configs |= _experiments(entry)
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )
    scores = {name: f"{value:.3f}" for name, value in entry.scores.items()}
    texts = {"configs/logging.conf": "logging.conf", "scripts/inference.py": "inference.py.txt"}
    texts["docs/README.md"] = f"{entry.name}.md" if shipped else "own.md"
    return {
        **{f"configs/{name}.json": json.dumps(config, indent=2) + "\n" for name, config in configs.items()},
        **{
            path: templates.get_template(source).render(entry=entry, installation=INSTALLATION, scores=scores)
            for path, source in texts.items()
        },
        "LICENSE": PACKAGE.read_text("licenses/LICENSE") or "",
    }


def write_bundle(entry: Entry, folder: Path) -> None:
    """Write all but the weights."""
    for name, text in bundle_files(entry).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for shipped in CATALOGUE:
        write_bundle(shipped, Path(sys.argv[1]) / shipped.name)
