"""`segment` loses nothing. Small angiogram-like images keep these tests quick."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from filelock import FileLock
from helpers import make_synthetic_pair, read_csv, save_dicom, save_image, save_nifti, wait_until
from PIL import Image

from retina_vessels import InputError, measure, segment

NAMES = ["a.b.jpg", "a.c.jpg", "a.jpg", "a.png", "x/1.png", "y/1.png", "001.png", "1e3.png", "a,b.png", "左眼 1.png"]


def write_cohort(directory, names):
    for seed, name in enumerate(names):
        save_image(directory / name, make_synthetic_pair(seed, (90 + 7 * seed, 80))[0])
    return directory


def get_mask_mtimes(out):
    return {path.name: path.stat().st_mtime_ns for path in (out / "masks").rglob("*.png")}


def test_every_input_has_its_own_row_and_mask(tmp_path):
    directory, out = write_cohort(tmp_path / "in", [*NAMES, "=1+1.png"]), tmp_path / "out"
    (directory / "broken.png").write_text("not an image")
    (directory / "Thumbs.db").touch()
    segment(directory, out)
    rows = {row["file"]: row for row in read_csv(out / "results.csv")}
    assert sorted(rows) == sorted([*NAMES, "'=1+1.png", "broken.png"])
    assert list(rows["a.png"])[:9] == [
        *("file", "status", "message", "bundle", "mask"),
        *("vessel_density", "fractal_dimension", "vessel_length_density", "component_count_normalized"),
    ]
    broken = rows["broken.png"]
    assert (broken["status"], broken["mask"], broken["vessel_density"]) == ("failed", "", "")
    assert broken["message"] == "broken.png: the file is not an image in a known format"
    for name in NAMES:
        saved = np.array(Image.open(out / rows[name]["mask"]))
        assert np.array_equal(saved, segment(directory / name).mask * 255)
        assert saved.shape[::-1] == Image.open(directory / name).size
        assert float(rows[name]["vessel_density"]) == pytest.approx(saved.mean() / 255)


def test_colliding_names_get_parent_directories(tmp_path):
    write_cohort(tmp_path, ["p/x/1.png", "q/x/1.png", "q/x/2.png"])
    results = segment([tmp_path / "p/x", tmp_path / "q/x", tmp_path / "q/x/2.png"], tmp_path / "out")
    assert [result.file for result in results] == ["p/x/1.png", "q/x/1.png", "2.png"]


def test_second_run_recomputes_only_changed_inputs(tmp_path):
    directory = write_cohort(tmp_path, ["1.png", "2.png", "3.png", "4.png"])
    out = directory / "results"
    segment(directory, out)
    table, before = (out / "results.csv").read_bytes(), get_mask_mtimes(out)
    segment(directory, out)
    assert ((out / "results.csv").read_bytes(), get_mask_mtimes(out)) == (table, before)

    save_image(directory / "1.png", make_synthetic_pair(9)[0])
    (out / "masks/2.png.png").unlink()
    (directory / "4.png").unlink()
    segment(directory, out)
    assert [name for name, written in sorted(get_mask_mtimes(out).items()) if written != before[name]] == [
        "1.png.png",
        "2.png.png",
    ]
    assert [row["file"] for row in read_csv(out / "results.csv")] == ["1.png", "2.png", "3.png"]

    assert all(result.row["length_mm"] for result in segment(directory, out, pixel_size_um=10))
    assert len(segment(directory, directory / "other results")) == 3


def test_changed_bundle_is_recomputed_and_recorded(repository_root, tmp_path):
    directory, out = write_cohort(tmp_path / "in", ["1.png"]), tmp_path / "out"
    bundle = Path(shutil.copytree(repository_root / "bundles/pgmamba_rossa", tmp_path / "bundle"))
    before = segment(directory, out, bundle=bundle)[0].row["vessel_density"]
    config = json.loads((bundle / "configs/inference.json").read_text())
    (bundle / "configs/inference.json").write_text(json.dumps(config | {"threshold": 0.01}))
    after = segment(directory, out, bundle=bundle)[0].row
    assert after["vessel_density"] > before
    recorded = json.loads((out / "run.json").read_text())["settings"][after["settings"]]["bundles"]["pgmamba_rossa"]
    assert recorded["weights_sha256"] == hashlib.sha256((bundle / "models/model.pt").read_bytes()).hexdigest()


def test_another_cohort_adds_rows_and_never_overwrites(tmp_path):
    write_cohort(tmp_path, ["a/1.png", "b/2.png", "c/1.png"])
    for name in "ab":
        segment(tmp_path / name, tmp_path / "out")
    with pytest.raises(InputError, match=r"results of another 1\.png"):
        segment(tmp_path / "c", tmp_path / "out")
    segment((tmp_path / "a").rename(tmp_path / "moved"), tmp_path / "out")
    assert [row["file"] for row in read_csv(tmp_path / "out/results.csv")] == ["1.png", "2.png"]


def test_input_that_starts_failing_leaves_no_stale_mask(tmp_path):
    directory, out = write_cohort(tmp_path / "in", ["1.png"]), tmp_path / "out"
    segment(directory, out)
    (directory / "1.png").write_bytes(b"")
    assert (segment(directory, out)[0].status, get_mask_mtimes(out)) == ("failed", {})


@pytest.mark.parametrize("user_file", ["masks/1.png.png", "results.csv"])
def test_user_files_are_never_overwritten(tmp_path, user_file):
    write_cohort(tmp_path, ["1.png"])
    (tmp_path / user_file).parent.mkdir(exist_ok=True)
    (tmp_path / user_file).write_text("user_file")
    with pytest.raises(InputError, match="not from an earlier run"):
        segment(tmp_path / "1.png", tmp_path)
    assert (tmp_path / user_file).read_text() == "user_file"


def test_concurrent_run_is_refused(tmp_path):
    directory, out = write_cohort(tmp_path / "in", ["1.png"]), tmp_path / "out"
    with FileLock(out / ".retina-vessels/lock"), pytest.raises(InputError, match="another run is writing"):
        segment(directory, out)


def test_sigkill_loses_no_finished_image(tmp_path):
    directory, out = write_cohort(tmp_path / "in", [f"{number}.png" for number in range(12)]), tmp_path / "out"
    with subprocess.Popen(
        [Path(sys.executable).with_name("retina-vessels"), "segment", directory, "--out", out]
    ) as process:
        wait_until(lambda: process.poll() is not None or len(list(out.glob(".retina-vessels/*.json"))) >= 3)
        process.kill()
    finished = [json.loads(path.read_text())["row"]["file"] + ".png" for path in out.glob(".retina-vessels/*.json")]
    before = get_mask_mtimes(out)
    assert 3 <= len(finished) < 12
    segment(directory, out)
    segment(directory, tmp_path / "unbroken")
    assert all(get_mask_mtimes(out)[name] == before[name] for name in finished)
    assert (out / "results.csv").read_bytes() == (tmp_path / "unbroken/results.csv").read_bytes()


@pytest.mark.parametrize("write_count", range(0, 16, 3))
def test_run_resumes_after_enospc_at_any_write(tmp_path, monkeypatch, write_count):
    directory, out = write_cohort(tmp_path / "in", ["1.png", "2.png", "3.png", "4.png"]), tmp_path / "out"
    write, remaining_writes = Path.write_bytes, iter(range(write_count))

    def write_until_full(path, content):
        if next(remaining_writes, None) is None:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", write_until_full)
        segment(directory, out)
    for result, expected in zip(segment(directory, out), segment(directory), strict=True):
        assert np.array_equal(result.mask, expected.mask)
    assert not list(out.rglob(".draft*"))


def test_optional_outputs_match_the_mask(tmp_path):
    pixels = make_synthetic_pair(0, (100, 80))[0]
    source = save_nifti(tmp_path / "eye.nii", pixels, (0.02, 0.02))
    result = segment(source, tmp_path / "out", probabilities=True, overlays=True, nifti=True)
    assert result.mask.any()
    assert np.array_equal(result.probability > 0.5, result.mask)
    saved = nibabel.load(tmp_path / "out" / result.row["nifti"])
    assert np.array_equal(saved.get_fdata(), result.mask.T)
    assert np.array_equal(saved.affine, nibabel.load(source).affine)
    overlay = np.array(Image.open(tmp_path / "out" / result.row["overlay"])).astype(int)
    assert ((overlay[..., 2] - overlay[..., 0] > 75) == result.mask).mean() > 0.99


def test_dicom_spacing_is_used_and_patient_fields_are_not_written(tmp_path):
    source = save_dicom(tmp_path / "eye.dcm", make_synthetic_pair(0, (100, 80))[0], "MONOCHROME2", (0.01, 0.01))
    row = segment(source, tmp_path / "out", nifti=True, overlays=True).row
    assert (row["field_area_mm2"], row["scale_source"]) == (pytest.approx(0.8), "file")
    assert not any(b"secret" in path.read_bytes().lower() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_measure_equals_segment_and_reports_its_field(tmp_path, photograph):
    save_image(tmp_path / "images/eye.png", photograph)
    segmented = segment(tmp_path / "images", tmp_path / "run")[0]
    masks = tmp_path / "run/masks"
    measurements = measure(masks, tmp_path / "again", images=tmp_path / "images")[0].measurements
    known = {name: value for name, value in measurements.items() if value is not None}  # without arteries and the disc
    assert len(known) > 40 and known.items() <= segmented.measurements.items()
    unmasked = measure(masks)[0]
    assert (unmasked.row["vessel_density"], unmasked.row["field"]) == (segmented.mask.mean(), "whole frame")
    assert "whole frame" in unmasked.message

    half = np.zeros(photograph.shape[:2], bool)
    half[:300] = True
    save_image(tmp_path / "fields/eye_mask.gif", half)
    save_image(masks / "unpaired.png", half)
    paired, unpaired = measure(masks, tmp_path / "again", fields=tmp_path / "fields")
    assert paired.row["vessel_density"] == segmented.mask[:300].mean()
    assert np.array_equal(paired.mask, segmented.mask)
    assert (unpaired.status, unpaired.message) == ("failed", "unpaired.png has no field of a matching name")
    assert measure(photograph).status == "suspect"


def test_measured_array_keeps_its_mask_when_saved(tmp_path):
    mask = make_synthetic_pair(0)[1] > 0
    for _ in range(2):  # computed, and then resumed
        assert np.array_equal(measure(mask, tmp_path).mask, mask)


def test_deleted_input_loses_all_its_files(tmp_path):
    directory, out = write_cohort(tmp_path / "in", ["1.png", "2.png"]), tmp_path / "out"
    segment(directory, out, overlays=True, probabilities=True, nifti=True)
    file_count = len(list(out.rglob("1.png*")))
    (directory / "2.png").unlink()
    segment(directory, out, overlays=True, probabilities=True, nifti=True)
    assert file_count >= 6
    assert (len(list(out.rglob("1.png*"))), list(out.rglob("2.png*"))) == (file_count, [])


def test_rows_of_older_definitions_are_marked(tmp_path, monkeypatch):
    write_cohort(tmp_path, ["1.png", "2.png"])
    measure(tmp_path / "1.png", tmp_path / "out")
    for module in ("api", "results.summaries"):
        monkeypatch.setattr(f"retina_vessels.{module}.MEASUREMENT_VERSION", 1000)
    measure(tmp_path / "2.png", tmp_path / "out")
    is_marked = {row["file"]: "run it again" in row["message"] for row in read_csv(tmp_path / "out/results.csv")}
    assert is_marked == {"1.png": True, "2.png": False}


def test_previews_and_overlays_are_blank_outside_the_field(tmp_path, photograph):
    pixels = photograph.copy()
    pixels[5:25, 5:60] = 255
    row = segment(pixels, tmp_path, overlays=True).row
    for column in ("preview", "overlay"):
        assert np.array(Image.open(tmp_path / row[column]))[:30, :70].max() < 5
