from collections import Counter

import pytest
from angiogram_drawing import make_synthetic_set

from custom_nets.data.samples import check_samples, find_samples
from custom_nets.errors import InputError
from custom_nets.transforms import ReadImaged, ReadLabeld


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    root = make_synthetic_set(tmp_path_factory.mktemp("synthetic"), 500)
    return find_samples("octa_synthetic", root, root)


def test_last_50_synthetic_pairs_by_name_test(samples):
    assert Counter(sample.part for sample in samples) == {"train": 425, "val": 25, "test": 50}
    assert min(sample.image.name for sample in samples if sample.part == "test") == "G_20230216_000450.png"


def test_incomplete_synthetic_set_is_refused(tmp_path):
    with pytest.raises(InputError, match="3 synthetic pairs, expected 500"):
        find_samples("octa_synthetic", make_synthetic_set(tmp_path, 3), tmp_path)


def test_fine_labels_are_accepted_only_for_synthetic_layout(samples):
    check_samples(samples[:1], layout="octa_synthetic")
    with pytest.raises(InputError, match="G_20230216_000000"):
        check_samples(samples[:1], layout="rossa")


def test_fine_label_is_reduced_by_majority_with_ties_to_vessel(samples):
    item = ReadLabeld()(ReadImaged()({"image": samples[0].image, "label": samples[0].label}))
    assert item["label"].tolist() == [[[True, True, False, False]] * 4]
