from collections import Counter
from pathlib import Path

import pytest

from custom_nets.data.layouts import Sample
from custom_nets.data.splits import read_split, split_k_fold
from custom_nets.errors import InputError


def test_read_split_rejects_subject_in_two_parts(tmp_path):
    (tmp_path / "split.csv").write_text("image,label,person,part\na.png,b.png,P1,train\n,,,\nc.png,d.png,P1, Test\n")
    with pytest.raises(InputError, match="P1 is in both train and test"):
        read_split(tmp_path / "split.csv")


def make_samples(subject_count):
    names = [(f"P{index}", side) for index in range(subject_count) for side in "LR"]
    return [Sample(Path(f"{name}_{side}.png"), Path("label.png"), name, "train") for name, side in names]


def test_k_fold_tests_each_image_once_and_keeps_subjects_together():
    samples = make_samples(7)
    folds = [split_k_fold(samples, fold, 3) for fold in range(3)]
    test_counts = Counter(sample.image for fold in folds for sample in fold if sample.part == "test")
    assert test_counts == {sample.image: 1 for sample in samples}
    assert all(len({(sample.person, sample.part) for sample in fold}) == 7 for fold in folds)


@pytest.mark.parametrize(("subject_count", "fold", "folds"), [(7, 3, 3), (4, 0, 5), (3, 0, 2)])
def test_k_fold_rejects_impossible_split(subject_count, fold, folds):
    with pytest.raises(InputError, match="fold"):
        split_k_fold(make_samples(subject_count), fold, folds)
