import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from helpers import save_image

from retina_vessels import InputError, evaluate, measure, read_results, segment, to_dataframe


@pytest.fixture
def paths(tmp_path):
    """Masks that cover 4% and 8% of their frame, and an empty file."""
    masks = np.zeros((2, 50, 100), bool)
    masks[0, 20:25, 10:50] = masks[1, 20:25, 10:90] = True
    (tmp_path / "c.png").touch()
    return [save_image(tmp_path / "=a.png", masks[0]), save_image(tmp_path / "左.png", masks[1]), tmp_path / "c.png"]


def test_frames_from_memory_and_from_disk_have_the_same_types_and_values(paths, tmp_path):
    table = pd.DataFrame({"file": paths, "pixel_size_um": [10, None, 5], "participant": ["007", "NA", None]})
    frame = to_dataframe(measure(pd.Series(paths, index=[5, 3, 9]), tmp_path / "out", table=table))
    pd.testing.assert_frame_equal(frame, read_results(tmp_path / "out"), rtol=1e-7)
    assert frame["file"].tolist() == ["=a.png", "左.png", "c.png"]
    assert frame["participant"].tolist() == ["007", "NA", pd.NA]
    np.testing.assert_allclose(frame["vessel_density"], [0.04, 0.08, np.nan])
    np.testing.assert_allclose(frame["calibre_mean_um"], [50, np.nan, np.nan], rtol=0.03)
    dtypes = frame.dtypes[["crae_um", "table_pixel_size_um", "width_px", "status", "laterality"]]
    assert list(map(str, dtypes)) == ["float64", "float64", "Int64", "category", "string"]


def test_pandas_takes_results_as_rows_and_segment_takes_a_series(paths):
    assert pd.DataFrame(measure(paths))["vessel_density"][:2].tolist() == [0.04, 0.08]
    assert [result.file for result in segment(pd.Series(map(str, paths[1:])))] == ["左.png", "c.png"]
    assert to_dataframe(measure(paths[0])).shape[0] == 1


def test_table_frame_keeps_its_named_index_and_whole_numbers(paths):
    table = pd.DataFrame({"participant": [7, None]}, index=pd.Index(["=a", "c"], name="file"))
    assert measure(paths, table=table)[0]["participant"] == "7"
    with pytest.raises(InputError, match="the DataFrame, line 2: pixel_size_um must be"):
        measure(paths, table=table.assign(pixel_size_um=-1))
    with pytest.raises(InputError, match="a path or a pandas DataFrame, not dict"):
        measure(paths, table={})


def test_read_results_takes_a_spreadsheet_copy_and_names_a_bad_cell(tmp_path):
    (path := tmp_path / "copy.csv").write_text("file;status;avr;width_px\na.png; ok ;0,75;64,00\nb.png;ok; ;\n")
    frame = read_results(path)
    np.testing.assert_array_equal(frame["avr"], [0.75, np.nan])
    assert frame["status"].tolist() == ["ok", "ok"]
    assert frame["width_px"].tolist() == [64, pd.NA]
    for line, message in (("a.png,ok,high", "column avr: .*'high'"), ("a.png,bad,1", "column status: .*'bad'")):
        path.write_text(f"file,status,avr\n{line}\n")
        with pytest.raises(InputError, match=message):
            read_results(path)


def test_evaluate_is_in_the_api(paths, tmp_path):
    label = save_image(tmp_path / "labels/=a.png", measure(paths[1]).mask)
    table = pd.DataFrame({"file": ["=a.png"], "participant": ["P1"]})
    assert evaluate(paths[0], label, tmp_path / "scores", table=table)["dice"]["mean"] == pytest.approx(2 / 3)


def test_measure_imports_neither_pandas_nor_matplotlib(paths, tmp_path):
    program = "import sys, retina_vessels; retina_vessels.measure(*sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, paths[0], tmp_path / "out"], text=True).split()
    assert {"numpy", "pandas", "matplotlib"} & set(modules) == {"numpy"}


def test_packages_declare_their_types():
    assert all(files(package).joinpath("py.typed").is_file() for package in ("retina_vessels", "custom_nets"))
