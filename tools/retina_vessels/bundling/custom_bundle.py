"""Creating a bundle that trains on a user's images and labels."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from custom_nets.bundle import list_outputs
from custom_nets.data.layouts import Sample
from custom_nets.data.samples import check_samples
from custom_nets.data.splits import split_by_subject, write_split
from custom_nets.enums import Modality
from custom_nets.errors import InputError
from custom_nets.imaging.field_of_view import FieldDetector
from custom_nets.imaging.modality import detect_modality
from custom_nets.io.discovery import list_named_files
from custom_nets.io.labels import Classes, compute_colour_codes, format_label_values, parse_colour_code, read_label_map
from custom_nets.io.readers import read_image
from custom_nets.transforms.anatomy import ANATOMY_OUTPUTS
from custom_nets.types import LabelMap
from retina_vessels.bundling.catalogue.spec import CUSTOM_LAYOUT, BundleSpec
from retina_vessels.bundling.configs import extract_recipe
from retina_vessels.bundling.generate import write_bundle
from retina_vessels.bundling.recipes import FINE_TUNING_RECIPE, Config
from retina_vessels.cohort.pairing import is_label_name, match_labels
from retina_vessels.cohort.subjects import resolve_subject_ids
from retina_vessels.inference.registry import find_bundle_directory
from retina_vessels.types import DEFAULT_BUNDLES

MAX_CLASS_VALUE_COUNT = 8  # a label with more distinct values is soft, or binary with anti-aliased edges
INTERMEDIATE_LEVELS = (0.2, 0.8)  # as fractions of the label's maximum
MAX_INTERMEDIATE_FRACTION = 0.4  # of the foreground pixels of a binary label


def _pair_files(images: str, labels: str, table: str | None, extra_labels: bool) -> list[Sample]:
    image_files, label_files = list_named_files(images), list_named_files(labels)
    if Path(images).resolve() == Path(labels).resolve():
        label_files = {name: path for name, path in label_files.items() if is_label_name(name)}
    label_paths = {path.resolve() for path in label_files.values()}
    image_files = {name: path for name, path in image_files.items() if path.resolve() not in label_paths}
    matched_labels = match_labels(image_files, label_files, "image", extra_labels)
    subject_ids = resolve_subject_ids(image_files, table)
    return [Sample(path, matched_labels[name], subject_ids[name], "train") for name, path in image_files.items()]


def _is_binary(label: LabelMap, foreground_value_count: int) -> bool:
    """Return True if the label has one foreground value, apart from anti-aliasing and compression artefacts."""
    if foreground_value_count <= MAX_CLASS_VALUE_COUNT:
        return foreground_value_count <= 1
    levels = label.levels / label.levels.max()
    low, high = INTERMEDIATE_LEVELS
    return ((levels > low) & (levels < high)).sum() <= MAX_INTERMEDIATE_FRACTION * (levels > low).sum()


def _check_label_encoding(samples: list[Sample], classes: Classes | None, soft_labels: bool) -> None:
    """Raise `InputError` for a label whose encoding is ambiguous, and for a class that no label contains."""
    all_codes: set[int] = set()
    for path in (sample.label for sample in samples if sample.label):
        label = read_label_map(path)
        pixel_codes = compute_colour_codes(label)
        codes = np.unique(pixel_codes[pixel_codes > 0])
        all_codes.update(codes)
        if not classes and not soft_labels and not _is_binary(label, len(codes)):
            raise InputError(
                f"{path} contains the values {format_label_values(codes)}. Pass --classes if they are classes, "
                "such as artery=1,vein=2 or vessel=1+2, or --soft_labels if they are probabilities"
            )
    if not all_codes:
        raise InputError("every label is empty")
    for name, values in (classes or {}).items():
        if all_codes.isdisjoint(map(parse_colour_code, values)):
            raise InputError(f"no label contains the class {name}, whose values are {values}")


def _make_spec(
    bundle_directory: Path, base_directory: Path, classes: Classes | None, soft_labels: bool, has_test_part: bool
) -> BundleSpec:
    base_metadata = json.loads((base_directory / "configs/metadata.json").read_bytes())
    recipe = extract_recipe(json.loads((base_directory / "configs/train.json").read_bytes()))
    training_method = "trained"
    data_source = "The bundle author's own images"
    initial_weights = None
    if (base_directory / "models/model.pt").exists():
        recipe |= FINE_TUNING_RECIPE
        training_method = "fine-tuned"
        data_source += f", after {base_metadata['data_source']}"
        initial_weights = "$@bundle_root + '/models/initial.pt'"
    outputs = list_outputs(classes, recipe.get("landmarks"))
    if "anatomy" in recipe and tuple(outputs) != ANATOMY_OUTPUTS:
        raise InputError(f"a bundle like {base_metadata['name']} requires --classes artery,vein or artery,vein,disc")
    class_overrides: Config = {"classes": classes, "out_channels": len(outputs)}
    path_overrides: Config = {
        "bundle_root": str(bundle_directory.absolute()),
        "dataset_dir": "@bundle_root",
        "output_dir": "$@bundle_root + '/models'",
        "initial_weights": initial_weights,
    }
    return BundleSpec(
        name=bundle_directory.name,
        layout=CUSTOM_LAYOUT,
        modality=Modality(base_metadata["modality"]),
        recipe=recipe | {"soft_labels": soft_labels},
        description=f"{base_metadata['name']}, {training_method} on the bundle author's own images.",
        data_source=data_source,
        overrides={
            "train": class_overrides | path_overrides,
            "evaluate": {"output_dir": "$@bundle_root + '/evaluation'", "part": "test" if has_test_part else "val"},
            "inference": class_overrides,
        },
    )


def _write_custom_bundle(bundle_directory: Path, spec: BundleSpec, samples: list[Sample], base_weights: Path) -> None:
    """Write to a temporary directory and rename it, so that `bundle_directory` is either complete or absent."""
    bundle_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".writing-", dir=bundle_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "bundle")
        write_bundle(spec, staging_directory)
        write_split(staging_directory / "split.csv", samples)
        (staging_directory / "models").mkdir()
        if base_weights.exists():
            shutil.copyfile(base_weights, staging_directory / "models/initial.pt")
        staging_directory.rename(bundle_directory)


def create_bundle(
    bundle_directory: Path,
    images: str,
    labels: str,
    like: str | None = None,
    classes: Classes | None = None,
    soft_labels: bool = False,
    table: str | None = None,
    extra_labels: bool = False,
) -> Counter[str]:
    """Write a bundle with the recipe and the weights of the bundle `like`. Return the image count of each part."""
    if not re.fullmatch(r"\w[\w.-]*", bundle_directory.name):
        raise InputError(f"a bundle name may contain only letters, digits and _ . -, got {bundle_directory.name!r}")
    if bundle_directory.exists():
        raise InputError(f"{bundle_directory} exists; choose another name")
    if classes and soft_labels:
        raise InputError("--classes and --soft_labels are mutually exclusive")
    samples = split_by_subject(_pair_files(images, labels, table, extra_labels))
    check_samples(samples, classes)
    _check_label_encoding(samples, classes, soft_labels)
    base_name = like or DEFAULT_BUNDLES[detect_modality(FieldDetector(read_image(samples[0].image).pixels))]
    base_directory = find_bundle_directory(base_name)
    part_counts = Counter(sample.part for sample in samples)
    spec = _make_spec(bundle_directory, base_directory, classes, soft_labels, part_counts["test"] > 0)
    _write_custom_bundle(bundle_directory, spec, samples, base_directory / "models/model.pt")
    return part_counts
