"""Finding bundles by name or path, and choosing one for an image, without importing PyTorch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from custom_nets.enums import Modality
from custom_nets.errors import InputError
from custom_nets.utils.bundle_root import find_bundle_weights
from custom_nets.utils.hashing import hash_file
from retina_vessels.inference.packs import unpack_bundle
from retina_vessels.types import AUXILIARY_BUNDLES

_PACKAGE = Path(__file__).parents[1]
# A wheel has the bundles inside the package, and a checkout at its root.
BUNDLES_DIRECTORY = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parents[1] / "bundles"
BASELINES_DIRECTORY = BUNDLES_DIRECTORY / "baselines"  # the overlays that all bundles share


@dataclass(frozen=True)
class Bundle:
    """A bundle with the weights to run it on. Two are equal only if their files have the same content."""

    name: str
    modality: str
    labels: tuple[str, ...]
    """The names of its classes."""
    root: Path
    weights: Path
    weights_sha256: str
    config_sha256: str

    @property
    def config(self) -> Path:
        return _get_inference_config(self.root)

    @property
    def fingerprint(self) -> dict[str, str]:
        """The hashes of the files that determine its masks."""
        return {"weights_sha256": self.weights_sha256, "config_sha256": self.config_sha256}


def _get_inference_config(root: Path) -> Path:
    return root / "configs" / "inference.json"


def list_shipped_bundles() -> dict[str, Path]:
    """Each shipped bundle's directory, by name."""
    directories = sorted(path.parents[1] for path in BUNDLES_DIRECTORY.glob("*/configs/metadata.json"))
    return {directory.name: directory for directory in directories}


def find_bundle_directory(name_or_path: str | Path) -> Path:
    """The directory of the shipped bundle of this name, of an unpacked copy of a pack, or else the path itself."""
    shipped = list_shipped_bundles()
    root = shipped.get(name_or_path, Path(name_or_path)) if isinstance(name_or_path, str) else name_or_path
    if root.suffix.lower() == ".zip" and root.is_file():
        root = unpack_bundle(root)
    if not _get_inference_config(root).is_file():
        raise InputError(f"{name_or_path} is neither a bundle directory nor one of {', '.join(shipped)}")
    return root


def find_overlay(configs_directory: Path, name_or_path: str) -> Path:
    """The overlay of this name under `configs_directory`, or else the shared baseline, or else the path itself."""
    overlays = {path.stem: path for path in (*BASELINES_DIRECTORY.glob("*.json"), *configs_directory.rglob("*.json"))}
    if name_or_path not in overlays and not Path(name_or_path).is_file():
        raise InputError(f"{name_or_path} is neither a JSON file nor one of {', '.join(sorted(overlays))}")
    return overlays.get(name_or_path, Path(name_or_path))


def find_bundle(name_or_path: str | Path, weights: str | Path | None = None) -> Bundle:
    """A bundle with `weights`, by default its own."""
    root = find_bundle_directory(name_or_path)
    metadata_path = root / "configs" / "metadata.json"
    try:
        metadata = json.loads(metadata_path.read_bytes())
        name, modality = metadata["name"], metadata["modality"]
        _, *labels = metadata["network_data_format"]["outputs"]["pred"]["channel_def"].values()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{metadata_path} lacks a name, modality or classes: {error!r}") from error
    if weights and not Path(weights).is_file():
        raise InputError(f"the weights {weights} do not exist")
    weights = Path(weights) if weights else find_bundle_weights(root, name)
    hashes = hash_file(weights), hash_file(_get_inference_config(root))
    return Bundle(name, modality, tuple(labels), root, weights, *hashes)


def select_bundle(bundles: Sequence[Bundle], modality: Modality) -> Bundle:
    """The first bundle of this modality, or else the first of all."""
    return next((bundle for bundle in bundles if bundle.modality == modality), bundles[0])


def find_auxiliary_bundles(vessel_bundles: Sequence[Bundle]) -> list[Bundle]:
    """The `AUXILIARY_BUNDLES` for these bundles. One that has its own classes needs none."""
    names = [
        name
        for modality, name in AUXILIARY_BUNDLES.items()
        if any(
            bundle.modality == modality and bundle.name != name and not bundle.labels[1:] for bundle in vessel_bundles
        )
    ]
    return [find_bundle(name) for name in names]
