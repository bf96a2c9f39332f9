"""Layouts of the OCT angiography data sets."""

import json
import re
from pathlib import Path

from custom_nets.data.layouts.base import DatasetFiles, Layout, PublishedFolds, Sample
from custom_nets.errors import InputError
from custom_nets.io.discovery import get_image_stem

# Training images that show an eye of the validation or test part, detected by cross-correlation at every shift.
ROSSA_DUPLICATE_IDS = {2, 42, 68, 345, 622, 634, 684, 735}
ROSSA_PARTS_BY_DIRECTORY = {"train_manual": "train", "train_sam": "train", "val": "val", "test": "test"}
SYNTHETIC_PARTS = ("train",) * 425 + ("val",) * 25 + ("test",) * 50
LABEL_SCALES = {"octa_synthetic": 4}
"""Label pixels per image pixel along one axis, for the layouts whose labels are finer than their images."""


def list_rossa_samples(files: DatasetFiles) -> list[Sample]:
    """The published split, without the training images that duplicate a validation or test eye."""
    # The authors' repository also contains OCTA-500, in directories with the same names.
    if rossa_paths := [path for path in files.paths if path.parts[-4:-3] == ("ROSSA",)]:
        files = files._replace(paths=rossa_paths)
    samples = []
    for directory, part in ROSSA_PARTS_BY_DIRECTORY.items():
        pairs = files.match_pairs(rf"{directory}/image/(\d+)", rf"{directory}/label/(\d+)", "label/{}.png")
        samples += [
            Sample(image, label, key, part) for key, image, label in pairs if int(key) not in ROSSA_DUPLICATE_IDS
        ]
    return samples


def list_woives_samples(files: DatasetFiles, fold: int) -> list[Sample]:
    """One of the five published folds."""
    pairs = files.match_pairs("OCTA_superficial retina/([^/]+)", "Label/mask_([^/]+)", "Label/mask_{}.png")
    if not pairs:
        return []
    _, first_image, first_label = pairs[0]
    split_path = first_label.parents[1] / "splits" / "fold_split.json"
    try:
        split = json.loads(split_path.read_bytes())["folds"][f"fold{fold}"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"cannot read fold{fold} from {split_path}: {error!r}") from error
    pairs_by_name = {key: (image, label) for key, image, label in pairs}
    samples = []
    for part in ("train", "val", "test"):
        for file_name in split[part]:
            name = get_image_stem(Path(file_name)) or file_name
            if name not in pairs_by_name:
                raise InputError(f"{split_path} lists {file_name}, which is not in {first_image.parent}")
            subject_match = re.search(r"([^_]+)_[LR](?![a-zA-Z])", name)
            samples.append(Sample(*pairs_by_name[name], subject_match[1] if subject_match else name, part))
    return samples


def list_synthetic_samples(files: DatasetFiles) -> list[Sample]:
    """The 500 synthetic pairs of Kreitner et al., split in the order of their names."""
    pairs = files.match_pairs(r"images/G_(\d{8}_\d{6})", r"labels/(\d{8}_\d{6})", "labels/{}.png")
    if pairs and len(pairs) != len(SYNTHETIC_PARTS):
        raise InputError(f"{files.root} contains {len(pairs)} synthetic pairs, expected {len(SYNTHETIC_PARTS)}")
    return [Sample(image, label, key, part) for (key, image, label), part in zip(pairs, SYNTHETIC_PARTS, strict=False)]


LAYOUTS: dict[str, Layout] = {
    "octa_synthetic": list_synthetic_samples,
    "rossa": list_rossa_samples,
    "woives": PublishedFolds(list_woives_samples, fold_count=5),
}
