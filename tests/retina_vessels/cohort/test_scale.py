import pytest
from helpers import make_synthetic_pair, save_dicom

from retina_vessels import measure


@pytest.mark.parametrize("spacing_mm", [1, 25.4 / 96, 25.4 / 72, 0, -0.01])
def test_impossible_file_spacing_is_ignored_with_a_note(tmp_path, spacing_mm):
    path = save_dicom(tmp_path / "a.dcm", make_synthetic_pair(0, (320, 320))[1], "MONOCHROME2", (spacing_mm,) * 2)
    result = measure(path)
    assert (result.status, result.row["length_mm"], result.row["scale_source"]) == ("ok", None, "")
    assert "no eye has that scale" in result.message
    assert measure(path, pixel_size_um=10).row["pixel_size_um"] == 10
