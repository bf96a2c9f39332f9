from pathlib import Path

import pytest

from retina_vessels.cohort.pairing import pair_files


def pair_names(names, candidates):
    paths, errors = pair_files(names, {name: Path(name) for name in candidates}, "image")
    assert sorted([*paths, *errors]) == sorted(names)
    return {name: path.as_posix() for name, path in paths.items()}, errors


@pytest.mark.parametrize(
    ("name", "candidates", "expected"),
    [
        ("Image_01L_1stHO.png", ["Image_01L.jpg", "Image_01R.jpg"], "Image_01L.jpg"),
        ("21_manual1.gif", ["21_training.tif", "22_training.tif"], "21_training.tif"),
        ("21_manual1.gif", ["21_training_mask.gif"], "21_training_mask.gif"),
        ("training/1st_manual/21_manual1.gif", ["training/images/21_training.tif"], "training/images/21_training.tif"),
        ("im0001.ah.ppm.gz", ["im0001.ppm.gz", "im0002.ppm.gz"], "im0001.ppm.gz"),
        ("01_h.tif", ["01_h.jpg", "01_g.jpg"], "01_h.jpg"),
        ("01_h_AVmanual.png", ["01_h.jpg", "01_g.jpg"], "01_h.jpg"),
        ("mask_7_L.png", ["7_L.png", "7_R.png"], "7_L.png"),
        ("a.jpg.png", ["a.png", "a.jpg"], "a.jpg"),
        ("a.png.png", ["a.png", "a.jpg"], "a.png"),
        ("y/1.png", ["x/1.jpg", "y/1.jpg"], "y/1.jpg"),
        ("p1/OD.png", ["OD.jpg"], "OD.jpg"),
    ],
)
def test_name_conventions_pair(name, candidates, expected):
    assert pair_names([name], candidates)[0] == {name: expected}


def test_tie_is_an_error():
    assert "could be x/1.jpg or y/1.jpg" in pair_names(["1.png"], ["x/1.jpg", "y/1.jpg"])[1]["1.png"]


@pytest.mark.parametrize(
    ("names", "candidates", "expected"),
    [
        (["p1/OD.png", "p2/OD.png"], ["p2/OD.jpg"], {"p2/OD.png": "p2/OD.jpg"}),
        (["p1/OD.png"], ["p2/OD.jpg"], {}),
        (["north/OD.png"], ["north/OS.jpg", "south/OD.jpg"], {}),
        (["p1/OD.png", "p2/OD.png"], ["OD.jpg"], {}),
        (["a.jpg.png", "a.png.png"], ["a.jpg"], {"a.jpg.png": "a.jpg"}),
        (["a_1stHO.png", "a_2ndHO.png"], ["a.jpg"], {"a_1stHO.png": "a.jpg", "a_2ndHO.png": "a.jpg"}),
    ],
)
def test_mask_never_takes_the_image_of_another_eye(names, candidates, expected):
    assert pair_names(names, candidates)[0] == expected
