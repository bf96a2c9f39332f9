import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import STARE_NUMBERS, make_drive, make_stare, make_woives, save_image

from custom_nets.data.samples import check_samples, find_samples, select_split
from custom_nets.errors import InputError


@pytest.mark.parametrize(
    ("layout", "subdirectory", "expected_counts"),
    [
        ("chasedb1", "CHASE_DB1", {"train": 18, "val": 2, "test": 8}),
        ("hrf", "HRF", {"train": 12, "val": 3, "test": 30}),
        ("fundus", ".", {"train": 69, "val": 4}),
        ("rossa", "ROSSA", {"train": 710, "val": 100, "test": 100}),
    ],
)
def test_real_splits_have_expected_sizes_and_disjoint_subjects(
    data_directory, tmp_path, layout, subdirectory, expected_counts
):
    samples = find_samples(layout, data_directory / subdirectory, tmp_path)
    assert Counter(sample.part for sample in samples) == expected_counts
    assert len({(sample.person, sample.part) for sample in samples}) == len({sample.person for sample in samples})
    assert not any("FIVES" in str(sample.image) or "2ndHO" in str(sample.label) for sample in samples)


def test_zip_archive_is_unpacked(data_directory, tmp_path):
    archive = shutil.make_archive(tmp_path / "CHASEDB1", "zip", data_directory / "CHASE_DB1")
    assert len(find_samples("chasedb1", archive, tmp_path / "unpacked")) == 28


def test_stare_tar_archives_are_unpacked_and_paired(tmp_path):
    samples = find_samples("stare", make_stare(tmp_path / "stare"), tmp_path / "unpacked")
    assert [item["name"] for item in select_split(samples, "test")] == [f"im{n:04}.ppm.gz" for n in STARE_NUMBERS[10:]]
    assert all(sample.label.name == sample.image.name.replace(".ppm", ".ah.ppm") for sample in samples)


def test_drive_without_test_labels_has_usable_train_part_only(tmp_path):
    samples = find_samples("drive", make_drive(tmp_path, test_labels=False), tmp_path)
    assert [item["name"] for item in select_split(samples, "train")] == ["21_training.tif", "22_training.tif"]
    with pytest.raises(InputError, match=r"01_test\.tif has no label"):
        select_split(samples, "test")


def test_woives_folds_test_each_subject_once(tmp_path):
    make_woives(tmp_path)
    test_subjects = [
        item["person"] for k in range(5) for item in select_split(find_samples("woives", tmp_path, tmp_path, k), "test")
    ]
    assert test_subjects == [f"{person:03}" for person in range(5) for _ in "LR"]
    with pytest.raises(InputError, match="fold5"):
        find_samples("woives", tmp_path, tmp_path, 5)


@pytest.mark.parametrize(
    ("corrupt_dataset", "message"),
    [
        (lambda root: (root / "1st_manual/22_manual1.gif").unlink(), r"22_training\.tif has no label \(1st_manual/22_"),
        (lambda root: (root / "images/22_training.tif").unlink(), r"22_manual1\.gif has no image"),
        (lambda root: save_image(root / "1st_manual/22_manual1.gif", np.eye(9) > 0), r"22_manual1\.gif is 9×9 pixels"),
        (lambda root: (root / "images/39_training.tif").write_text("x"), r"39_training\.tif: the file is not an image"),
        (lambda root: shutil.copytree(root / "images", root / "copy"), "are duplicates"),
    ],
)
def test_invalid_dataset_error_names_the_file(tmp_path, corrupt_dataset, message):
    corrupt_dataset(make_drive(tmp_path) / "training")
    with pytest.raises(InputError, match=message):
        check_samples(find_samples("drive", tmp_path, tmp_path))


@pytest.mark.parametrize("layout", ["own", "chasedb1"])
def test_directory_of_plain_images_explains_how_to_create_split(tmp_path, layout):
    save_image(tmp_path / "images/1.png", np.eye(9) > 0)
    with pytest.raises(InputError, match="retina-vessels new NAME --images"):
        find_samples(layout, tmp_path, tmp_path)
