"""Arteries, veins and the disc through `segment` and `measure`."""

import shutil

import numpy as np
import pytest
from helpers import save_image
from PIL import Image

from retina_vessels import InputError, measure, segment

EQUIVALENTS = ("crae_px", "crve_px", "avr")


@pytest.fixture(scope="module")
def study(tmp_path_factory, data_directory):
    """A directory with one disc-centred photograph and its results."""
    directory = tmp_path_factory.mktemp("study")
    (directory / "images").mkdir()
    shutil.copy(data_directory / "CHASE_DB1/Image_01L.jpg", directory / "images/eye.jpg")
    return directory, segment(directory / "images", directory / "out", overlays=True)[0]


def get_equivalents(result):
    return [float(result.row[name]) for name in EQUIVALENTS]


def test_saved_class_masks_reproduce_the_equivalents(study):
    directory, result = study
    assert np.array_equal(result.classes["artery"] | result.classes["vein"], result.mask)
    classes = directory / "out/classes"
    (measured,) = measure(
        directory / "out/masks",
        images=directory / "images",
        arteries=classes / "artery",
        veins=classes / "vein",
        discs=classes / "disc",
    )
    assert get_equivalents(measured) == pytest.approx(get_equivalents(result), rel=0.03)


def test_red_and_blue_mask_with_a_table_disc_reproduces_the_equivalents(study, tmp_path):
    result = study[1]
    artery, vein = result.classes["artery"], result.classes["vein"]
    path = save_image(tmp_path / "eye.png", np.dstack([artery & ~vein, artery & vein, vein & ~artery]) * np.uint8(255))
    disc = ",".join(str(result.row[f"disc_{name}_px"]) for name in ("x", "y", "diameter"))
    (tmp_path / "table.csv").write_text(f"file,disc_x,disc_y,disc_diameter,eye\neye.png,{disc},OS\n")
    measured = measure(path, table=tmp_path / "table.csv")
    assert get_equivalents(measured) == pytest.approx(get_equivalents(result), rel=0.03)
    assert measured.row["laterality"] == "left"
    assert measure(path).row["crae_px"] is None


def test_overlay_tints_arteries_red_and_veins_blue(study):
    directory, result = study
    red, _, blue = np.array(Image.open(directory / "out" / result.row["overlay"])).astype(int).transpose(2, 0, 1)
    artery, vein = result.classes["artery"], result.classes["vein"]
    assert (red > blue + 100)[artery].mean() > 0.9
    assert (blue > red)[vein & ~artery].mean() > 0.9


def test_swapping_the_class_masks_swaps_their_densities(study, tmp_path):
    directory, result = study
    shutil.copytree(directory / "out", tmp_path / "out")
    for name, other in (("artery", "vein"), ("vein", "artery")):
        save_image(tmp_path / f"out/classes/{name}/eye.jpg.png", result.classes[other])
    row = segment(directory / "images", tmp_path / "out", overlays=True)[0].row
    assert row["corrected"] == "artery vein"
    assert row["vessel_density_artery"] == pytest.approx(result.row["vessel_density_vein"], rel=0.01)


def test_arteries_without_veins_raises():
    with pytest.raises(InputError, match="both arteries and veins"):
        measure(np.eye(40), arteries=np.eye(40))
