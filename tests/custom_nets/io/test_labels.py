import numpy as np
import pytest
import tifffile
from helpers import make_synthetic_pair, save_image, save_nifti

from custom_nets.io.labels import read_classes, read_label, read_label_map
from custom_nets.types import LabelEncoding

LABELS = {
    "ones.png": lambda path, mask: save_image(path, mask // 255),
    "ones_16bit.png": lambda path, mask: save_image(path, (mask // 255).astype(np.uint16)),
    "bits.png": lambda path, mask: save_image(path, mask > 0),
    "palette.gif": lambda path, mask: save_image(path, mask.clip(3, 253)),
    "classes.png": lambda path, mask: save_image(path, mask // 255 * (1 + np.arange(72, dtype="u1") % 3)),
    "classes.nii": lambda path, mask: save_nifti(path, mask // 255 * (1 + np.arange(72, dtype="i2") % 2)),
    "rgb.tif": lambda path, mask: save_image(path, mask, "RGB"),
    "dark_red.png": lambda path, mask: save_image(path, np.dstack([mask // 2, 0 * mask, 0 * mask])),
    "ringing.jpg": lambda path, mask: save_image(path, mask, quality=85),
    "grey_edges.png": lambda path, mask: save_image(
        path, np.where(np.roll(mask, 1) == mask, mask, mask.clip(100, 160))
    ),
    "ones.nii.gz": lambda path, mask: save_nifti(path, mask.astype("f4") / 255),
}


@pytest.mark.parametrize("name", LABELS)
def test_label_encodings_decode_to_the_same_mask(tmp_path, name):
    mask = make_synthetic_pair(0)[1]
    assert np.array_equal(read_label(LABELS[name](tmp_path / name, mask)), mask > 0)


def test_soft_label_keeps_grey_values(tmp_path):
    path = save_image(tmp_path / "soft.png", np.array([[0, 51, 204, 255]], np.uint8))
    assert read_label(path, soft=True)[0] == pytest.approx([0, 0.2, 0.8, 1])
    assert read_label(path)[0].tolist() == [False, False, True, True]


@pytest.mark.parametrize("values", [(1, 2, 255), (3, 128, 255)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4"])
def test_class_values_are_read_without_scaling(tmp_path, values, dtype):
    tifffile.imwrite(tmp_path / "label.tif", np.array([[0, *values]] * 2, dtype))
    masks = read_classes(tmp_path / "label.tif", {f"class{value}": [value] for value in values})
    assert np.array_equal(masks[:, 0], np.eye(4, dtype=bool)[1:])


@pytest.mark.parametrize(
    ("values", "encoding", "probability"),
    [
        ([0, 1, 2], LabelEncoding.CLASSES, [0, 1, 1]),
        ([0, 1, 5], LabelEncoding.CLASSES, [0, 1, 1]),
        ([0, 0, 77], LabelEncoding.BINARY, [0, 0, 1]),
        ([3, 3, 253], LabelEncoding.BINARY, [0, 0, 1]),
        ([0, 0, 0], LabelEncoding.BINARY, [0, 0, 0]),
        ([0, 51, 255], LabelEncoding.SOFT, [0, 0.2, 1]),
        ([0, 0.25, 0.75], LabelEncoding.SOFT, [0, 0.25, 0.75]),
    ],
)
def test_encoding_determines_the_probability(values, encoding, probability):
    label = read_label_map(np.array([values]))
    assert (label.encoding, label.values.dtype.kind) == (encoding, "u")
    assert label.to_probability()[0] == pytest.approx(probability, abs=1e-4)


@pytest.mark.parametrize("values", [(127, 255), (100, 200), (85, 170), (1, 255)])
def test_grey_class_levels_are_all_foreground(values):
    mask = make_synthetic_pair(0)[1] > 0
    assert np.array_equal(read_label(mask * np.where(np.arange(72) < 36, *values).astype(np.uint8)), mask)


def test_three_observers_votes_are_thresholded_by_majority():
    assert read_label(np.array([[0, 85, 0, 170, 255]], np.uint8))[0].tolist() == [False, False, False, True, True]
