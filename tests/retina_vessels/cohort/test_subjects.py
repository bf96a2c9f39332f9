import pytest

from retina_vessels.cohort.subjects import parse_subject_id


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("X_od.jpg", "X_os.jpg"),
        ("7_l.png", "7_r.png"),
        ("7_RE.png", "7_LE.png"),
        ("left/001.jpg", "right/001.jpg"),
        ("site/Left eye/001.jpg", "site/Right eye/001.jpg"),
        ("P3/OD/1.tif", "P3/OS/1.tif"),
        ("P3/OD.tif", "P3/OS.tif"),
    ],
)
def test_two_eyes_are_one_subject(first, second):
    assert parse_subject_id(first) == parse_subject_id(second)


def test_other_names_are_distinct_subjects():
    names = ["01_dr.jpg", "01_g.jpg", "01_h.jpg", "left/001.jpg", "left/002.jpg", "file.png", "pile.png", "1_red.png"]
    assert len(set(map(parse_subject_id, names))) == len(names)
