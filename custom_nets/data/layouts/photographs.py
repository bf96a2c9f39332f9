"""Layouts of the fundus photograph data sets."""

from custom_nets.data.layouts.base import DatasetFiles, Layout, Sample
from custom_nets.errors import InputError

FUNDUS_VALIDATION_SUBJECTS = ("chasedb1-10", "hrf-05_g", "hrf-05_dr")
HRF_NAME_PATTERN = r"(\d\d_(?:h|g|dr))"
STARE_IMAGE_COUNT = 20


def _assign_part(number: int, validation_number: int) -> str:
    """Assign numbers below `validation_number` to training, and numbers above it to testing."""
    if number == validation_number:
        return "val"
    return "train" if number < validation_number else "test"


def list_chasedb1_samples(files: DatasetFiles) -> list[Sample]:
    """Subjects 01 to 09 are for training, 10 for validation and 11 to 14 for testing, with first-observer labels."""
    pairs = files.match_pairs(r"Image_(\d\d[LR])", r"Image_(\d\d[LR])_1stHO", "Image_{}_1stHO.png")
    return [
        Sample(image, label, f"chasedb1-{key[:2]}", _assign_part(int(key[:2]), validation_number=10))
        for key, image, label in pairs
    ]


def list_hrf_samples(files: DatasetFiles) -> list[Sample]:
    """In each diagnosis group, images 01 to 04 are for training, 05 for validation and 06 to 15 for testing."""
    pairs = files.match_pairs(f"images/{HRF_NAME_PATTERN}", f"manual1/{HRF_NAME_PATTERN}", "manual1/{}.tif")
    return [
        Sample(image, label, f"hrf-{key}", _assign_part(int(key[:2]), validation_number=5))
        for key, image, label in pairs
    ]


def list_fundus_samples(files: DatasetFiles) -> list[Sample]:
    """All of CHASE_DB1 and HRF. Three subjects are for validation, and there is no test part."""
    chasedb1_samples, hrf_samples = list_chasedb1_samples(files), list_hrf_samples(files)
    if not chasedb1_samples or not hrf_samples:
        raise InputError(f"{files.root} must contain both CHASE_DB1 and HRF")
    return [
        sample._replace(part="val" if sample.person in FUNDUS_VALIDATION_SUBJECTS else "train")
        for sample in chasedb1_samples + hrf_samples
    ]


def list_drive_samples(files: DatasetFiles) -> list[Sample]:
    """Images 21 to 38 are for training, 39 and 40 for validation and 01 to 20 for testing."""
    label_template = "1st_manual/{}_manual1.gif"
    training_pairs = files.match_pairs(r"(\d\d)_training", r"(2[1-9]|[34]\d)_manual1", label_template)
    samples = [Sample(image, label, key, "train" if int(key) < 39 else "val") for key, image, label in training_pairs]
    image_pattern, label_pattern = r"(\d\d)_test", r"([01]\d|20)_manual1"
    if not files.match_paths(label_pattern):  # recent downloads have no test labels
        return samples + [Sample(image, None, key, "test") for key, image in files.match_paths(image_pattern).items()]
    test_pairs = files.match_pairs(image_pattern, label_pattern, label_template)
    return samples + [Sample(image, label, key, "test") for key, image, label in test_pairs]


def list_stare_samples(files: DatasetFiles) -> list[Sample]:
    """The first nine images are for training, the tenth for validation and the rest for testing, with `ah` labels."""
    pairs = files.match_pairs(r"im(\d{4})", r"im(\d{4})\.ah", "im{}.ah.ppm")
    if pairs and len(pairs) != STARE_IMAGE_COUNT:
        raise InputError(f"{files.root} contains {len(pairs)} labelled STARE images, expected {STARE_IMAGE_COUNT}")
    return [
        Sample(image, label, key, _assign_part(number, validation_number=10))
        for number, (key, image, label) in enumerate(pairs, 1)
    ]


LAYOUTS: dict[str, Layout] = {
    "chasedb1": list_chasedb1_samples,
    "hrf": list_hrf_samples,
    "fundus": list_fundus_samples,
    "drive": list_drive_samples,
    "stare": list_stare_samples,
}
