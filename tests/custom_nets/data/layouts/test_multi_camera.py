from collections import Counter

import pytest
from anatomy_data import DISC_CENTRE, DISC_DIAMETER, FOVEA_CENTRE, make_anatomy, make_hrf_av, make_idrid

from custom_nets.data.samples import find_samples, select_split
from custom_nets.errors import InputError


def test_idrid_omits_duplicates_of_test_images_and_reads_every_label(tmp_path):
    samples = {sample.person: sample for sample in find_samples("idrid", make_idrid(tmp_path), tmp_path)}
    assert {person: sample.part for person, sample in samples.items()} == {
        "idrid-train-001": "train",
        "idrid-train-01": "train",
        "idrid-train-11": "val",
        "idrid-train-140": "val",
        "idrid-test-001": "test",
        "idrid-test-55": "test",
    }
    assert samples["idrid-test-001"].annotations.points == {
        "disc": (*DISC_CENTRE, None),
        "fovea": (*FOVEA_CENTRE, None),
    }
    assert [path.name for path in samples["idrid-test-55"].label_paths] == ["IDRiD_55_OD.tif", "IDRiD_55_HE.tif"]


def test_anatomy_trains_on_partial_labels_and_validates_on_artery_vein_labels(tmp_path):
    samples = find_samples("anatomy", make_anatomy(tmp_path), tmp_path)
    assert samples[0].annotations.points == {"disc": (*DISC_CENTRE, DISC_DIAMETER)}

    def list_subjects(*arguments):
        return [item["person"] for item in select_split(samples, *arguments)]

    assert list_subjects("train", ["fovea"]) == ["hrf-01_h", "hrf-02_dr", "idrid-train-001"]
    assert list_subjects("train", [], True) == ["hrf-01_h", "hrf-02_dr", "idrid-train-001", "idrid-train-01"]
    assert list_subjects("val") == ["hrf-05_g"]


def test_anatomy_requires_idrid(tmp_path):
    with pytest.raises(InputError, match="must contain HRF's images, HRF-AV's labels and IDRiD"):
        find_samples("anatomy", make_hrf_av(tmp_path), tmp_path)


def test_multi_camera_holds_out_two_subjects_of_each_group(data_directory, tmp_path):
    samples = find_samples("multi_camera", data_directory, tmp_path)
    assert Counter(sample.part for sample in samples) == {"train": 58, "val": 5, "test": 10}
    test_subjects = {sample.person.partition("_")[0] for sample in samples if sample.part == "test"}
    assert test_subjects == {"hrf-14", "hrf-15", "chasedb1-13", "chasedb1-14"}
