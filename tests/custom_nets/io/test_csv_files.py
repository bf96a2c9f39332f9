import pytest

from custom_nets.io.csv_files import read_csv


@pytest.mark.parametrize(
    "text", ["image,part\na.png,val\n", "\ufeffImage;Part\r\na.png;val\r\n", "IMAGE \tpart\na.png\tval"]
)
def test_spreadsheet_dialects_give_the_same_rows(tmp_path, text):
    (tmp_path / "split.csv").write_bytes(text.encode())
    assert read_csv(tmp_path / "split.csv", "image", "part") == [{"image": "a.png", "part": "val"}]


@pytest.mark.parametrize("title", ["sep=;\r\n", "Split of images, 2026\n\n", "Files;Subjects\n"])
def test_lines_above_the_header_are_skipped(tmp_path, title):
    (tmp_path / "split.csv").write_text(f"{title}Image;Person\na.png;P1\n")
    assert read_csv(tmp_path / "split.csv", "image", "person") == [{"image": "a.png", "person": "P1"}]
