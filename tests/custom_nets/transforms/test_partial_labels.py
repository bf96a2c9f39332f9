import numpy as np
import pytest
from anatomy_data import DISC_CENTRE, DISC_DIAMETER, FOVEA_CENTRE, draw_circle, make_photograph
from helpers import compute_dice, save_image
from monai.transforms import Compose

from custom_nets import transforms
from custom_nets.data.annotations import Annotations, PointLabel
from custom_nets.errors import InputError

CLASSES = {"artery": [1], "vein": [2], "disc": [3]}
ARTERY, VEIN, DISC, FOVEA = range(4)
FRAME_DIAGONAL = np.hypot(96, 80)


@pytest.fixture
def prepare_item(tmp_path):
    pipeline = Compose(
        [
            transforms.ReadImaged(),
            transforms.ReadOptionalLabeld(classes=CLASSES),
            transforms.CropToFieldd("rgb", circular=True),
            transforms.MatchLabeld(),
            transforms.MergePartialLabelsd([*CLASSES, "fovea"], {"disc": [0.04, 0.11], "fovea": [0.05, 0.05]}),
        ]
    )
    image = save_image(tmp_path / "image.png", make_photograph(0)[0])
    return lambda **item: pipeline({"image": image, "name": "image.png", **item})


@pytest.mark.parametrize("has_disc", [False, True])
def test_label_map_teaches_its_classes_and_the_disc_under_its_vessels(prepare_item, tmp_path, has_disc):
    disc = draw_circle(DISC_CENTRE, DISC_DIAMETER)
    label = (disc & has_disc).astype(np.uint8) * 3
    label[38:41] = 1
    label[:, 60:62] = 2
    item = prepare_item(label=save_image(tmp_path / "label.png", label))
    assert np.array_equal(item["label"][[ARTERY, VEIN]], [label == 1, label == 2])
    assert item["unknown"].float().mean((1, 2)).tolist() == [0, 0, not has_disc, 1]
    if has_disc:
        assert compute_dice(item["label"][DISC].numpy() > 0, disc) > 0.98


def test_point_label_leaves_a_ring_unknown(prepare_item):
    points = {"disc": PointLabel(*DISC_CENTRE, 20), "fovea": PointLabel(*FOVEA_CENTRE)}
    item = prepare_item(annotations=Annotations(points=points))
    assert np.array_equal(item["label"][DISC], draw_circle(DISC_CENTRE, 17))
    assert np.array_equal(item["unknown"][DISC], draw_circle(DISC_CENTRE, 24) & ~draw_circle(DISC_CENTRE, 17))
    assert np.array_equal(item["label"][FOVEA], draw_circle(FOVEA_CENTRE, 0.1 * FRAME_DIAGONAL))
    assert item["unknown"][[ARTERY, VEIN]].all()
    assert not item["unknown"][FOVEA].any()


def test_background_mask_applies_to_vessels_but_not_to_landmarks(prepare_item, tmp_path):
    lesion, disc = draw_circle(FOVEA_CENTRE, 12), draw_circle(DISC_CENTRE, DISC_DIAMETER)
    annotations = Annotations(
        masks={"disc": save_image(tmp_path / "disc.png", disc)},
        backgrounds={"lesion": save_image(tmp_path / "lesion.png", lesion)},
    )
    item = prepare_item(annotations=annotations)
    assert np.array_equal(item["label"][DISC], disc)
    assert np.array_equal(item["unknown"][VEIN], ~lesion)
    assert item["unknown"][FOVEA].all()


def test_point_label_for_a_vessel_class_is_rejected(prepare_item):
    with pytest.raises((InputError, RuntimeError)) as error:
        prepare_item(annotations=Annotations(points={"vein": PointLabel(1, 2)}))
    assert "image.png has a point label for vein" in str(error.value.__cause__ or error.value)
