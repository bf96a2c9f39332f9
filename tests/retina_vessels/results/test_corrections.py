"""A user's edits under the output directory are never lost."""

import json
import os

import numpy as np
import pytest
from helpers import make_synthetic_pair, read_csv, save_image

from retina_vessels import segment


@pytest.fixture
def run_segment(tmp_path):
    for seed in range(2):
        save_image(tmp_path / f"in/{seed}.png", make_synthetic_pair(seed)[0])
    return lambda **options: segment(tmp_path / "in", tmp_path / "out", bundle="pgmamba_rossa", **options)


@pytest.fixture
def edited_mask(run_segment, tmp_path):
    mask = run_segment()[0].mask
    mask[5:9] = True
    save_image(tmp_path / "out/masks/0.png.png", np.dstack([mask * np.uint8(255)] * 3))
    return mask


def test_edited_mask_is_measured_and_marked_until_its_correction_is_deleted(run_segment, edited_mask, tmp_path):
    for options in ({}, {"pixel_size_um": 10}):
        edited, other = run_segment(**options)
        assert np.array_equal(edited.mask, edited_mask)
        assert edited.row["vessel_density"] == edited_mask.mean()
        assert (edited.row["corrected"], other.row["corrected"]) == ("mask", None)
    (correction,) = (tmp_path / "out/corrections").rglob("0.png.*.png")
    correction.unlink()
    restored = run_segment(pixel_size_um=10)[0]
    assert (restored.row["corrected"], restored.mask[5:9].all()) == (None, False)


def test_correction_outlives_its_image_and_never_applies_to_another(run_segment, edited_mask, tmp_path):
    original = (tmp_path / "in/0.png").read_bytes()
    (tmp_path / "in/0.png").unlink()
    assert len(run_segment()) == 1
    save_image(tmp_path / "in/0.png", make_synthetic_pair(5)[0])
    assert run_segment()[0].row["corrected"] is None
    (tmp_path / "in/0.png").write_bytes(original)
    assert np.array_equal(run_segment()[0].mask, edited_mask)


def test_edit_of_a_format1_result_without_hashes_is_kept(run_segment, edited_mask, tmp_path):
    for path in (tmp_path / "out/.retina-vessels").glob("*.json"):
        record = json.loads(path.read_bytes())
        del record["masks"]
        path.write_text(json.dumps(record))
        os.utime(path, (1, 1))
    edited, other = run_segment()
    assert np.array_equal(edited.mask, edited_mask)
    assert other.row["corrected"] is None


def test_correction_of_another_size_fails_with_its_path(run_segment, edited_mask, tmp_path):
    save_image(tmp_path / "out/masks/0.png.png", edited_mask[:40])
    result = run_segment()[0]
    assert (result.status, "corrections" in result.message, "72×40" in result.message) == ("failed", True, True)


@pytest.mark.parametrize("delimiter", ",;")
def test_added_column_survives_reruns_and_the_edited_table_is_kept(run_segment, tmp_path, delimiter):
    run_segment()
    table = tmp_path / "out/results.csv"
    edited = "file,status,grade\n1.png,excluded,B\n0.png,ok,A\n".replace(",", delimiter)
    table.write_text(edited)
    for options in ({}, {"pixel_size_um": 10}):
        run_segment(**options)
        assert [(row["file"], row["grade"]) for row in read_csv(table)] == [("0.png", "A"), ("1.png", "B")]
    assert [path.read_text() for path in (tmp_path / "out/corrections").glob("*.csv")] == [edited]
