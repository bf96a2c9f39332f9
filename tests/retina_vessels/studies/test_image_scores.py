import pytest

from retina_vessels import InputError
from retina_vessels.studies.image_scores import ImageScores, read_image_scores


@pytest.mark.parametrize(
    "text",
    [
        "file,person,dice\na.png,1,0.75\n",
        "\ufefffile;person;dice\r\na.png;1;0,75\r\n;;\r\n",
        "Scores\nfile\tperson\tdice\n  \na.png\t1\t7,5E-01\n",
    ],
)
def test_scores_survive_a_spreadsheet(tmp_path, text):
    (tmp_path / "metrics.csv").write_text(text, "utf-8")
    assert read_image_scores(tmp_path) == {"a.png": ImageScores("a.png", "1", {"dice": 0.75})}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.png,2,#DIV/0!", "column dice: '#DIV/0!' is not a number"),
        ("b.png,2,", "has no dice for b.png"),
        ("Total,,0.75", "has no person for Total"),
        ("a.png,1,0.5", "lists a.png twice"),
    ],
)
def test_invalid_row_is_refused_with_its_cause(tmp_path, row, cause):
    (tmp_path / "metrics.csv").write_text(f"file,person,dice\na.png,1,0.75\n{row}\n")
    with pytest.raises(InputError, match=f"metrics.csv.*{cause}"):
        read_image_scores(tmp_path, ["dice"])
