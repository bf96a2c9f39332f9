import numpy as np
import pytest
from helpers import make_synthetic_pair, read_csv, save_image

from retina_vessels import InputError, measure

CLEAN = "file,pixel_size_um,participant\nb.png,12.5,007\n001.png,10,=A1\n"


@pytest.fixture
def measure_table(tmp_path):
    line = np.zeros((50, 100), bool)
    line[20:25, 10:90] = True
    for name in ("001.png", "b.png", "sub/c.png"):
        save_image(tmp_path / "masks" / name, line)
    (tmp_path / "masks/a_broken.png").touch()

    def measure_with_table(content, **options):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        results = measure(tmp_path / "masks", tmp_path / "out", table=tmp_path / "table.csv", **options)
        return {result.file: result.row for result in results}

    return measure_with_table


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\nfile;pixel_size_um;participant\nb.png;12,5;007\n001.png;10;=A1\n",
        'Study 4,,\n\nFile name, Pixel size (µm), Participant,\n"B.PNG", 12.5 ,007,\n,,,\n001,1E1,=A1,\n',
        "file,pixel_size_um,participant\nC:\\study\\b.png,12.5,007\n./001.png,10,=A1\nabsent.png,3,x\n",
    ],
)
def test_values_join_by_name_in_any_csv_dialect(measure_table, tmp_path, table):
    rows = measure_table(table)
    assert [rows[name]["calibre_mean_um"] for name in ("001.png", "b.png")] == pytest.approx([50, 62.5])
    assert rows["sub/c.png"]["length_mm"] is None
    assert "not in the table" in rows["sub/c.png"]["message"]
    assert [row["participant"] for row in read_csv(tmp_path / "out/results.csv")] == ["'=A1", "", "007", ""]


def test_blank_cell_falls_back_to_the_option_and_axial_length_scales_it(measure_table):
    rows = measure_table(
        "file,field_mm,axial_length_mm,pixel_size_um\n001.png,3,,\nb.png,,26.1,\nc.png,NA,,5\n", pixel_size_um=20
    )
    sizes = [rows[name]["pixel_size_um"] for name in ("001.png", "b.png", "sub/c.png")]
    assert sizes == pytest.approx([30, 20 * (26.1 - 1.82) / (23.95 - 1.82), 5])
    assert rows["b.png"]["length_mm"] == pytest.approx(80 * sizes[1] / 1000, rel=0.01)
    assert rows["b.png"]["scale_source"] == "option and axial length"


def test_centre_columns_move_the_quadrants(measure_table):
    rows = measure_table("file,centre_x,centre_y\nb.png,95,22\n")
    assert rows["b.png"]["vessel_density_right"] == 0 < rows["001.png"]["vessel_density_right"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,size\nb.png,1\n", "column named 'file'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("file,pixel_size_um\nb.png,0.012\n", r"line 2: pixel_size_um must be a number from 0\.1"),
        ("file,pixel_size_um\nb.png,12,5\n", "line 2: it has more cells"),
        ("file,pixel_size_mm\nb.png,0.01\n", "rename the column 'pixel_size_mm'"),
        ("file,axial_length_mm\nb.png,23\nb.png,24\n", "line 3: b.png is listed twice"),
        ("file;centre_x;centre_y\nb.png;1,234;5\n", "decimal or a thousands comma"),
        ("file,pixel_size_um\nz.png,1\n", "lists none of the inputs"),
    ],
)
def test_invalid_table_raises_before_any_work(measure_table, tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        measure_table(table)
    assert not (tmp_path / "out").exists()


def test_columns_named_like_outputs_are_kept(measure_table, tmp_path):
    measure_table("file,preview_grade,preview,mask\nb.png,good,yes,no\n")
    row = next(row for row in read_csv(tmp_path / "out/results.csv") if row["file"] == "b.png")
    assert (row["preview_grade"], row["table_preview"], row["table_mask"]) == ("good", "yes", "no")


def test_table_of_images_joins_to_their_masks(tmp_path):
    pixels, mask = make_synthetic_pair(0)
    for name in ("a", "b"):
        save_image(tmp_path / f"images/{name}.jpg", pixels)
        save_image(tmp_path / f"labels/{name}_1stHO.png", mask)
    (tmp_path / "table.csv").write_text("file,participant\na.jpg,P1\nb.jpg,P2\n")
    results = measure(tmp_path / "labels", images=tmp_path / "images", table=tmp_path / "table.csv")
    assert [result.row["participant"] for result in results] == ["P1", "P2"]


def test_eye_column_gives_the_laterality_or_a_note(measure_table):
    rows = measure_table("file,Eye\n001.png,O.S.\nb.png,Right eye\nc.png,2\n")
    assert [rows[name]["laterality"] for name in ("001.png", "b.png", "sub/c.png")] == ["left", "right", None]
    assert "'2' is neither left nor right" in rows["sub/c.png"]["message"]
