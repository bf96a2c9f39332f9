"""Finding a bundle's own weights."""

import json
from pathlib import Path

from custom_nets.errors import InputError


def find_bundle_weights(bundle_root: str | Path, name: str) -> Path:
    """The weights of the bundle `name`, which must be the one at `bundle_root`."""
    root = Path(bundle_root)
    metadata = root / "configs" / "metadata.json"
    weights = root / "models" / "model.pt"
    if not metadata.is_file() or json.loads(metadata.read_bytes()).get("name") != name:
        raise InputError(f"bundle_root is {root.absolute()}, which is not the {name} bundle; pass --bundle_root")
    if not weights.is_file():
        raise InputError(
            f"{name} has no weights yet. Train it with: python -m monai.bundle run training "
            f"--config_file {metadata.with_name('train.json')} --dataset_dir DATA --output_dir {weights.parent}"
        )
    return weights
