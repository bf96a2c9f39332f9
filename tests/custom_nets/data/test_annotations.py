import numpy as np
import pytest
from helpers import save_image

from custom_nets.data.annotations import Annotations, PointLabel
from custom_nets.data.layouts import Sample
from custom_nets.data.samples import check_samples, select_split
from custom_nets.data.splits import read_split, write_split
from custom_nets.errors import InputError


def test_split_round_trips_partial_labels(tmp_path):
    annotations = Annotations(
        masks={"disc": tmp_path / "disc.png"},
        points={"fovea": PointLabel(1200.25, 7), "disc": PointLabel(3, 4, 50)},
        backgrounds={"lesions": tmp_path / "lesions.png"},
        sampling_group="clinic",
    )
    samples = [
        Sample(tmp_path / "1.png", None, "1", "train", annotations),
        Sample(tmp_path / "2.png", tmp_path / "label.png", "2", "val"),
    ]
    write_split(tmp_path / "split.csv", samples)
    assert read_split(tmp_path / "split.csv") == samples
    write_split(tmp_path / "split.csv", samples[1:])
    assert (tmp_path / "split.csv").read_text().splitlines() == ["image,label,person,part", "2.png,label.png,2,val"]


@pytest.mark.parametrize("cell", ["12", "1 2 3 4", "left 3", "nan 3", "4 -1"])
def test_invalid_point_names_the_file_and_the_cell(tmp_path, cell):
    (tmp_path / "split.csv").write_text(f"image,label,person,part,point:fovea\n1.png,,1,train,{cell}\n")
    with pytest.raises(InputError, match=rf"split\.csv: a point must be .* got '{cell}'"):
        read_split(tmp_path / "split.csv")


def test_mask_of_another_size_is_rejected_before_training(tmp_path):
    image = save_image(tmp_path / "1.png", np.zeros((8, 9), np.uint8))
    mask = save_image(tmp_path / "disc.png", np.zeros((8, 8), np.uint8))
    with pytest.raises(InputError, match=r"disc\.png is 8×8"):
        check_samples([Sample(image, None, "1", "train", Annotations({"disc": mask}))])


def test_unlabelled_image_requires_a_teacher(tmp_path):
    samples = [Sample(tmp_path / "1.png", None, "1", "train")]
    with pytest.raises(InputError, match=r"1\.png has no label; set --teacher_weights"):
        select_split(samples, "train")
    assert [item["name"] for item in select_split(samples, "train", has_teacher=True)] == ["1.png"]
