import numpy as np
import pytest

from custom_nets.io.artery_vein import split_artery_vein
from custom_nets.io.labels import read_label_map

COLOURS = {".": (0, 0, 0), "r": (255, 0, 0), "b": (0, 0, 255), "g": (0, 255, 0), "w": (255, 255, 255)}


def split_row(text):
    label = read_label_map(np.array([[COLOURS[letter] for letter in text]], np.uint8))
    return split_artery_vein(label, label.to_mask())


def test_other_colours_belong_to_both_classes_only_between_them():
    artery, vein = split_row("rrgbb.ggr.w")
    assert np.flatnonzero(artery).tolist() == [0, 1, 2, 8]
    assert np.flatnonzero(vein).tolist() == [2, 3, 4]


@pytest.mark.parametrize("text", ["rrr..", "www..", "wwwwwrb", "....."])
def test_label_without_both_colours_has_no_classes(text):
    assert split_row(text) is None
