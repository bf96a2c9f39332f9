"""HRF-AV and IDRiD, and the combinations of photograph sets that train the default bundles."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from custom_nets.data.annotations import Annotations, PointLabel, parse_point
from custom_nets.data.layouts.base import DatasetFiles, Layout, Sample
from custom_nets.data.layouts.photographs import HRF_NAME_PATTERN, list_chasedb1_samples, list_hrf_samples
from custom_nets.errors import InputError
from custom_nets.io.csv_files import read_csv

HRF_DISC_TABLE = "HRF_disc_centres.csv"
HELD_OUT_PARTS = {"hrf-05": "val", "hrf-14": "test", "hrf-15": "test"}
HELD_OUT_PARTS |= {"chasedb1-10": "val", "chasedb1-13": "test", "chasedb1-14": "test"}

# The two-digit images have masks, and the three-digit images have centres. These training images duplicate
# a test image of either kind, as the correlation of their thumbnails shows.
IDRID_DUPLICATE_IDS = {"09", "22", "31"}
IDRID_DUPLICATE_IDS |= {
    "020",
    "027",
    "028",
    "057",
    "058",
    "059",
    "066",
    "073",
    "118",
    "128",
    "186",
    "309",
    "313",
    "327",
}
IDRID_DUPLICATE_IDS |= {"328", "329", "356", "375"}
IDRID_VALIDATION_IDS = {"11", "25", "30", "39", "45", *map(str, range(140, 180))}  # none duplicates another image
IDRID_LESIONS = {"MA": "microaneurysms", "HE": "haemorrhages", "EX": "hard_exudates", "SE": "soft_exudates"}
IDRID_LANDMARKS = {"OD": "disc", "Fovea": "fovea"}
IDRID_DIRECTORIES = {"train": "Training Set", "test": "Testing Set"}


def _hold_out(sample: Sample, sampling_group: str) -> Sample:
    part = HELD_OUT_PARTS.get(sample.person.partition("_")[0], "train")
    return sample._replace(part=part, annotations=replace(sample.annotations, sampling_group=sampling_group))


def _remove_copies(files: DatasetFiles) -> DatasetFiles:
    """Keep one of each file that several installed data sets contain, as `hrf` and `hrf_av` do."""
    unique_paths = {(path.parent.name, path.name, path.stat().st_size): path for path in files.paths}
    return files._replace(paths=list(unique_paths.values()))


def _read_hrf_discs(files: DatasetFiles) -> dict[str, PointLabel]:
    return {
        row["image"]: parse_point(f"{row['x']} {row['y']} {row['diameter']}", path)
        for path in files.tables
        if path.name == HRF_DISC_TABLE
        for row in read_csv(path, "image", "x", "y", "diameter")
    }


def list_hrf_av_samples(files: DatasetFiles) -> list[Sample]:
    """HRF's images with HRF-AV's labels. Number 05 of each group is for validation, and 14 and 15 for testing."""
    discs = _read_hrf_discs(files)
    samples = []
    pairs = files.match_pairs(f"images/{HRF_NAME_PATTERN}", f"{HRF_NAME_PATTERN}_AVmanual", "{}_AVmanual.png")
    for key, image, label in pairs:
        annotations = Annotations(points={"disc": discs[key]} if key in discs else {})
        samples.append(_hold_out(Sample(image, label, f"hrf-{key}", "train", annotations), "hrf"))
    return samples


def _read_idrid_centres(files: DatasetFiles, directory: str) -> dict[str, dict[str, PointLabel]]:
    """Each image's landmarks, by the image's number."""
    centres: dict[str, dict[str, PointLabel]] = defaultdict(dict)
    for path in files.tables:
        if match := re.search(f"IDRiD_(OD|Fovea)_Center_{directory}_Markups", path.name):
            for row in read_csv(path):
                name, *coordinates = list(row.values())[:3]
                if name:  # the published tables end in empty rows
                    point = parse_point(" ".join(coordinates), path)
                    centres[name.removeprefix("IDRiD_")][IDRID_LANDMARKS[match[1]]] = point
    return centres


def _find_idrid_images(files: DatasetFiles, directory: str) -> dict[str, Path]:
    """The grading and the localisation archives contain the same three-digit images, so either will do."""
    pattern = re.compile(rf"{directory}/IDRiD_(\d+)\.jpg$", re.IGNORECASE)
    return {match[1]: path for path in files.paths if (match := pattern.search(path.as_posix()))}


def list_idrid_samples(files: DatasetFiles) -> list[Sample]:
    """The published split, without duplicates of test images, and with 45 training images for validation."""
    discs = files.match_paths(r"IDRiD_(\d\d)_OD")
    lesions = {name: files.match_paths(rf"IDRiD_(\d\d)_{code}") for code, name in IDRID_LESIONS.items()}
    samples = []
    for part, directory in IDRID_DIRECTORIES.items():
        centres = _read_idrid_centres(files, directory)
        for number, image in sorted(_find_idrid_images(files, directory).items()):
            if part == "train" and number in IDRID_DUPLICATE_IDS:
                continue
            annotations = Annotations(
                masks={"disc": discs[number]} if number in discs else {},
                points=centres.get(number, {}),
                backgrounds={name: paths[number] for name, paths in lesions.items() if number in paths},
                sampling_group="idrid_masks" if number in discs else "idrid",
            )
            if not annotations.is_empty:
                split = "val" if part == "train" and number in IDRID_VALIDATION_IDS else part
                samples.append(Sample(image, None, f"idrid-{part}-{number}", split, annotations))
    return samples


def list_multi_camera_samples(files: DatasetFiles) -> list[Sample]:
    """CHASE_DB1 and HRF, split as `HELD_OUT_PARTS` says, and IDRiD if it is there, for self-training."""
    files = _remove_copies(files)
    chasedb1_samples = [_hold_out(sample, "chasedb1") for sample in list_chasedb1_samples(files)]
    hrf_samples = [_hold_out(sample, "hrf") for sample in list_hrf_samples(files)]
    if not chasedb1_samples or not hrf_samples:
        raise InputError(f"{files.root} must contain both CHASE_DB1 and HRF")
    return chasedb1_samples + hrf_samples + list_idrid_samples(files)


def list_anatomy_samples(files: DatasetFiles) -> list[Sample]:
    """HRF-AV and IDRiD, and CHASE_DB1 if it is there, for self-training."""
    files = _remove_copies(files)
    hrf_samples = list_hrf_av_samples(files)
    idrid_samples = list_idrid_samples(files)
    if not hrf_samples or not idrid_samples:
        raise InputError(f"{files.root} must contain HRF's images, HRF-AV's labels and IDRiD")
    chasedb1_samples = [
        _hold_out(sample._replace(label=None, annotations=Annotations({"vessel": sample.label})), "chasedb1")
        for sample in list_chasedb1_samples(files)
        if sample.label
    ]
    return hrf_samples + idrid_samples + chasedb1_samples


LAYOUTS: dict[str, Layout] = {
    "hrf_av": list_hrf_av_samples,
    "idrid": list_idrid_samples,
    "multi_camera": list_multi_camera_samples,
    "anatomy": list_anatomy_samples,
}
